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
  shape_.children = std::max<std::uint64_t>(shape_.children, 2);
  levels_[0].rollup.begin = size_;
  sink_(tape_preamble(), RecordType::header);
  // Nothing can be read without the header, so there is a spare.
  const std::string payload = encode(header);
  append(RecordType::header, payload);
  append(RecordType::header, payload);
}

// Readers reject a whole block over one reading that breaks the format, so it is left out.
void TapeWriter::add(SeriesKey key, const Sample& sample) {
  if (!is_storable(key, sample)) return;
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
  if (changes_pace || pending_count_ + count > kLongestColumn) flush();
  pending.interval_ms = interval_ms;
  pending_count_ += count;
  return pending;
}

void TapeWriter::flush() {
  if (pending_count_ == 0) return;
  std::vector<Column> columns;
  for (SourceId source = 0; source < pending_.size(); ++source) {
    for (const Metric metric : kAllMetrics) {
      const Pending& column = pending_[source][metric];
      if (column.values.empty()) continue;
      columns.push_back({{source, metric}, column.interval_ms, column.times_ms, column.values});
    }
  }
  const bool written = append(RecordType::samples, encode_samples(columns));
  for (const Column& column : columns) {
    if (written) levels_[0].builder(column.key).add(column);
    Pending& done = pending_[column.key.source][column.key.metric];
    done.times_ms.clear();
    done.values.clear();
  }
  pending_count_ = 0;
  if (written) ++levels_[0].members;
  write_due_rollups();
}

void TapeWriter::finish(const Ending& ending) {
  flush();
  write(ending);
}

TallyBuilder& TapeWriter::Level::builder(SeriesKey key) {
  return builders.try_emplace(key, info(key.metric).kind).first->second;
}

bool TapeWriter::append(RecordType type, std::string_view payload) {
  const std::string record = frame_record(type, payload);
  if (!sink_(record, type)) return false;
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
  for (; levels_[level].members >= (level == 0 ? shape_.blocks : shape_.children); ++level) {
    Rollup done = levels_[level].rollup;
    done.level = level;
    done.end = size_;
    done.last_child = newest;
    for (const auto& [key, builder] : levels_[level].builders) done.series[key] = builder.tally();
    // A refused rollup keeps gathering, and is offered again later.
    if (!append(RecordType::rollup, encode(done))) break;
    newest = done.end;

    if (level + 1 == levels_.size()) levels_.emplace_back().rollup.begin = kPreambleBytes;
    Level& parent = levels_[level + 1];
    ++parent.members;
    parent.rollup.facts.insert(parent.rollup.facts.end(), done.facts.begin(), done.facts.end());
    for (const auto& [type, count] : done.bulk_counts) parent.rollup.bulk_counts[type] += count;
    for (const auto& [key, tally] : done.series) parent.builder(key).add(tally);
  }
  for (size_t finished = 0; finished < level; ++finished) {
    levels_[finished] = {};
    levels_[finished].rollup.begin = size_;
    levels_[finished].rollup.previous = newest;
  }
}

}  // namespace gputape::tape
