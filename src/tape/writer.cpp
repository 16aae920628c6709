#include "tape/writer.hpp"

#include "os/system/random.hpp"
#include "tape/bulk_codec.hpp"
#include "tape/bytes.hpp"

namespace gputape::tape {

Header new_header(std::string origin, std::string host, Millis started_unix_ms) {
  return {os::random_hex(32), "gputape " GPUTAPE_VERSION, std::move(origin), std::move(host),
          started_unix_ms};
}

TapeWriter::TapeWriter(TapeSink sink, const Header& header, RollupShape shape)
    : sink_(std::move(sink)), shape_(shape), size_(kPreambleBytes), levels_(1) {
  // With less, each rollup would at once be due another above it, without end.
  shape_.blocks = std::max<std::uint64_t>(shape_.blocks, 1);
  shape_.marks = std::max<std::uint64_t>(shape_.marks, 1);
  shape_.children = std::max<std::uint64_t>(shape_.children, 2);
  levels_[0].rollup.begin = size_;
  sink_(tape_preamble(), RecordType::header);
  // Nothing can be read without the header, so there is a spare.
  const std::string payload = encode(header);
  append(RecordType::header, payload);
  append(RecordType::header, payload);
}

void TapeWriter::write(const MarkBatch& batch) {
  // A loss comes before the marks that follow it, as it voids the steps that were open.
  const auto lost = losses_.marks.find(batch.pid);
  if (lost != losses_.marks.end()) {
    if (!append(lost->second)) return losses_.count_marks(batch);
    losses_.marks.erase(lost);
  }
  if (!append(batch)) return losses_.count_marks(batch);
  write_due_rollups();
}

void TapeWriter::write(const ProcessList& list) {
  if (const auto replaced = losses_.lists.extract(list.source))
    losses_.count_readings(&Losses::refused_readings, 1, replaced.mapped().time_ms);
  if (!append(RecordType::processes, encode(list))) losses_.lists[list.source] = list;
}

// What is refused goes with the next, so that nobody's hours are lost.
void TapeWriter::write(const Usage& usage) {
  add_usage(refused_usage_, usage);
  if (append(RecordType::usage, encode(*refused_usage_)))
    add_usage(levels_[0].rollup.usage, *std::exchange(refused_usage_, std::nullopt));
}

// Readers reject a whole block over one reading that breaks the format, so it is left out.
void TapeWriter::add(SeriesKey key, const Sample& sample) {
  if (!is_storable(key, sample))
    return losses_.count_readings(&Losses::unsound_readings, 1, sample.time_ms);
  Pending& pending = pending_at(key, sample.interval_ms, 1);
  pending.times_ms.push_back(pending.latest_ms = sample.time_ms);
  pending.values.push_back(sample.value);
}

void TapeWriter::add(const Column& column) {
  const std::span<const Millis> times_ms = column.times_ms;
  if (times_ms.empty()) return;
  if (column.size() > kLongestColumn || !is_storable(column.key, column[0]) ||
      !are_readings(column.values) || times_ms.back() > kLongestTime ||
      !std::is_sorted(times_ms.begin(), times_ms.end())) {
    for (size_t i = 0; i < column.size(); ++i) add(column.key, column[i]);
    return;
  }
  Pending& pending = pending_at(column.key, column.interval_ms, column.size());
  pending.times_ms.insert(pending.times_ms.end(), times_ms.begin(), times_ms.end());
  pending.values.insert(pending.values.end(), column.values.begin(), column.values.end());
  pending.latest_ms = times_ms.back();
}

bool TapeWriter::is_storable(SeriesKey key, const Sample& sample) const {
  const Millis latest_ms =
      key.source < pending_.size() ? pending_[key.source][key.metric].latest_ms : 0;
  return key.source <= kLastSource && TimeRange{latest_ms, kLongestTime}.holds(sample.time_ms) &&
         TimeRange{0, kLongestTime}.holds(sample.interval_ms) && are_readings({&sample.value, 1});
}

// Makes room for `count` readings at that interval.
TapeWriter::Pending& TapeWriter::pending_at(SeriesKey key, Millis interval_ms, size_t count) {
  if (key.source >= pending_.size()) pending_.resize(key.source + 1);
  Pending& pending = pending_[key.source][key.metric];
  const bool changes_pace = !pending.values.empty() && pending.interval_ms != interval_ms;
  if (changes_pace || pending_count_ + count > kLongestColumn) write_pending();
  pending.interval_ms = interval_ms;
  pending_count_ += count;
  return pending;
}

void TapeWriter::flush() {
  write_stacks();
  write_pending();
  write_losses(false);
}

void TapeWriter::write_stacks() {
  const StackBatch& batch = stacks_.batch();
  if (batch.samples.empty()) return;
  const Offset offset = size_;
  if (append(RecordType::stacks, encode(batch))) {
    stack_bytes_ += size_ - offset;
    return stacks_.note_written(offset);
  }
  losses_.count_readings(&Losses::refused_readings, std::ssize(batch.samples),
                         batch.samples.front().time_ms);
  stacks_.note_refused();
}

void TapeWriter::write_pending() {
  if (pending_count_ == 0) return;
  std::vector<Column> columns;
  for (SourceId source = 0; source < pending_.size(); ++source) {
    for (const Metric metric : kAllMetrics) {
      const Pending& column = pending_[source][metric];
      if (column.values.empty()) continue;
      columns.push_back({{source, metric}, column.interval_ms, column.times_ms, column.values});
    }
  }
  is_refusing_ = !append(RecordType::samples, encode_samples(columns));
  for (const Column& column : columns) {
    if (is_refusing_) {
      losses_.count_readings(&Losses::refused_readings, std::ssize(column), column.times_ms[0]);
    } else {
      levels_[0].builder(column.key).add(column);
    }
    Pending& done = pending_[column.key.source][column.key.metric];
    done.times_ms.clear();
    done.values.clear();
  }
  pending_count_ = 0;
  if (is_refusing_) return;
  ++levels_[0].members;
  write_due_rollups();
}

void TapeWriter::write_losses(bool is_last) {
  // Facts always have room, so one for each refused block would fill the memory.
  if (is_refusing_ && !is_last) return;
  std::erase_if(losses_.marks, [&](const auto& of) { return append(of.second, is_last); });
  std::erase_if(losses_.lists, [&](const auto& of) {
    return append(RecordType::processes, encode(of.second), is_last);
  });
  if (losses_.refused_readings == 0 && !is_last) return;
  for (const Event& event : losses_.take_events()) write(event);
}

void TapeWriter::finish(const Ending& ending) {
  write_stacks();
  write_pending();
  write_losses(true);
  write(ending);
}

TallyBuilder& TapeWriter::Level::builder(SeriesKey key) {
  return builders.try_emplace(key, info(key.metric).kind).first->second;
}

bool TapeWriter::append(const MarkBatch& batch, bool is_vital) {
  if (!append(RecordType::marks, encode(batch), is_vital)) return false;
  marks_.take(batch);
  return true;
}

bool TapeWriter::append(RecordType type, std::string_view payload, bool is_vital) {
  const std::string record = frame_record(type, payload);
  if (!sink_(record, is_vital ? RecordType::ending : type)) return false;
  if (is_fact(type)) {
    levels_[0].rollup.facts.push_back(size_);
  } else if (type != RecordType::rollup) {
    ++levels_[0].rollup.bulk_counts[type];
  }
  size_ += record.size();
  return true;
}

void TapeWriter::write_due_rollups() {
  Offset newest = 0;
  size_t level = 0;
  const auto is_due = [&] {
    if (level > 0) return levels_[level].members >= shape_.children;
    return levels_[0].members >= shape_.blocks || marks_.marks() >= shape_.marks;
  };
  for (; is_due(); ++level) {
    Rollup done = levels_[level].rollup;
    done.level = level;
    done.end = size_;
    done.last_child = newest;
    for (const auto& [key, builder] : levels_[level].builders) done.series[key] = builder.tally();
    marks_.describe(done);
    done.stacks = stacks_.describe(level);
    // A refused rollup keeps gathering, and is offered again later.
    if (!append(RecordType::rollup, encode(done))) break;
    newest = done.end;
    marks_.pass_up(level);
    stacks_.pass_up(level);
    stack_bytes_ += done.stacks.size();

    if (level + 1 == levels_.size()) levels_.emplace_back().rollup.begin = kPreambleBytes;
    Level& parent = levels_[level + 1];
    ++parent.members;
    parent.rollup.facts.insert(parent.rollup.facts.end(), done.facts.begin(), done.facts.end());
    for (const auto& [type, count] : done.bulk_counts) parent.rollup.bulk_counts[type] += count;
    if (done.usage) add_usage(parent.rollup.usage, *done.usage);
    for (const auto& [key, tally] : done.series) parent.builder(key).add(tally);
  }
  for (size_t finished = 0; finished < level; ++finished) {
    levels_[finished] = {};
    levels_[finished].rollup.begin = size_;
    levels_[finished].rollup.previous = newest;
  }
}

}  // namespace gputape::tape
