#include "tape/reader.hpp"

#include <fmt/format.h>

#include <tuple>
#include <unordered_set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/files/files.hpp"
#include "tape/bytes.hpp"

namespace gputape::tape {
namespace {

os::Fd open_for_reading(const std::string& path) {
  os::Fd file = os::open_without_waiting(path);
  if (!file) throw Error(fmt::format("cannot read {}: {}", path, errno_text(errno)));
  return file;
}

// Whether `decode` got through its record.
template <class Decode>
bool well_formed(Decode decode) {
  try {
    decode();
    return true;
  } catch (const MalformedRecord&) {
    return false;
  }
}

// Whether the header at `offset` opens a tape that was appended to this one, as by `cat`.
bool follows_later_preamble(RecordFile& file, Offset offset) {
  return offset > kPreambleBytes &&
         file.bytes_at(offset - kPreambleBytes, kTapeMagic.size()) == kTapeMagic;
}

void keep(TapeFacts& facts, const Driver& driver) { facts.drivers[driver.vendor] = driver; }
void keep(TapeFacts& facts, const DeviceInfo& device) { facts.devices[device.source] = device; }
void keep(TapeFacts& facts, const Job& job) { facts.job = job; }
void keep(TapeFacts& facts, const Event& event) { facts.events.push_back(event); }
void keep(TapeFacts& facts, const Ending& ending) { facts.ending = ending; }
void keep(TapeFacts& facts, const ProcessInfo& process) {
  facts.processes.emplace(process.pid, process);
}

class PayloadVisitor : public TapeVisitor {
 public:
  PayloadVisitor(RecordType type, const std::function<void(std::string_view)>& take,
                 const TapeReader::RollupFilter& passes_over)
      : type_(type), take_(take), passes_over_(passes_over) {}

  bool wants_samples() const override { return false; }
  bool wants_marks() const override { return type_ == RecordType::marks; }
  bool wants_histogram(SeriesKey /*key*/) const override { return false; }

  bool take_rollup(const Rollup& rollup) override {
    return !rollup.bulk_counts.contains(type_) || (passes_over_ && passes_over_(rollup));
  }

  void take_record(const Record& record) override {
    if (record.type == type_) take_(record.payload);
  }

 private:
  RecordType type_;
  const std::function<void(std::string_view)>& take_;
  const TapeReader::RollupFilter& passes_over_;
};

// A copy that was resumed badly can have a stretch of sound records twice.
class RepeatFinder {
 public:
  explicit RepeatFinder(const MetricNumbers& numbers) : numbers_(numbers) {}

  // An event, or the readings of one instant, can truly come twice, so they prove no damage.
  bool is_repeat(const Record& record, bool is_damaged) {
    const RecordType type = record.type;
    if (type != RecordType::event && type != RecordType::samples && type != RecordType::marks &&
        type != RecordType::stacks && type != RecordType::usage)
      return false;
    if (seen_.insert(std::hash<std::string_view>()(record.payload)).second) return false;
    bool is_repeat = is_damaged || type == RecordType::stacks;
    std::set<Millis> times_ms;
    well_formed([&] {
      // With no marks it is a count of losses, of which each matters.
      if (type == RecordType::marks) is_repeat = !decode_marks(record.payload).marks.empty();
      if (type == RecordType::usage) is_repeat = decode_usage(record.payload).length_ms > 0;
      if (type != RecordType::samples || is_repeat) return;
      SampleDecoder().decode(
          record.payload, numbers_, [](SeriesKey /*key*/) { return true; },
          [&](const Column& of) { times_ms.insert(of.times_ms.begin(), of.times_ms.end()); });
    });
    return is_repeat || times_ms.size() > 1;
  }

 private:
  const MetricNumbers& numbers_;
  std::unordered_set<size_t> seen_;
};

Event damage_event(Millis time_ms, const std::string& name, Offset bytes) {
  return {time_ms, "damaged", kHost,
          fmt::format("{} is damaged: skipped at least {}", name, counted(bytes, "byte"))};
}

}  // namespace

const ProcessInfo* TapeFacts::process_at(std::uint32_t pid, Millis time_ms) const {
  const auto [first, end] = processes.equal_range(pid);
  // A description is made a moment after the first list that has its process.
  const ProcessInfo* found = first == end ? nullptr : &first->second;
  for (auto of = first; of != end && of->second.time_ms <= time_ms; ++of) found = &of->second;
  return found;
}

std::string TapeFacts::label_of(const DeviceInfo& device) const {
  if (device.vendor != kAmd) return index_label(device);
  const bool has_nvidia =
      (drivers.contains(kNvidia) && !drivers.at(kNvidia).version.empty()) ||
      std::any_of(events.begin(), events.end(), [](auto& of) { return of.kind == kUnreadVendor; });
  return (has_nvidia ? kAmd : "") + index_label(device);
}

std::vector<const DeviceInfo*> TapeFacts::devices_by_vendor() const {
  std::vector<const DeviceInfo*> all;
  all.reserve(devices.size());
  for (const auto& [source, device] : devices) all.push_back(&device);
  std::stable_sort(all.begin(), all.end(), [](const DeviceInfo* a, const DeviceInfo* b) {
    return is_listed_before(a->vendor, b->vendor);
  });
  return all;
}

TapeReader::TapeReader(const std::string& path, Offset read_whole_bytes)
    : TapeReader(open_for_reading(path), path, read_whole_bytes) {}

TapeReader::TapeReader(os::Fd file, std::string name, Offset read_whole_bytes)
    : file_(std::move(file), std::move(name)), end_(file_.size()) {
  read_header();
  // Below this, rollups would save only moments, at the price of detail.
  constexpr Offset kSmallBytes = Offset{4} << 20;
  if (end_ > read_whole_bytes || (end_ > kSmallBytes && is_undamaged())) find_rollups();
  read_facts();
  if (!facts_.header.is_imported()) name_vendors();
}

void TapeReader::read_header() {
  constexpr Offset kHeadersWithin = Offset{1} << 20;
  const std::string preamble(file_.bytes_at(0, kPreambleBytes));
  const bool has_magic = preamble.starts_with(kTapeMagic);
  if (has_magic && preamble.size() == kPreambleBytes) {
    const std::uint32_t version = ByteReader(preamble.substr(kTapeMagic.size())).u32();
    if (version > kTapeVersion) {
      throw Error(
          fmt::format("{} is in tape format {}, and this gputape reads up to {}: upgrade it",
                      name(), version, kTapeVersion));
    }
  }
  Offset from = kPreambleBytes;
  while (const auto record = file_.next_record(from, kHeadersWithin)) {
    from = record->end;
    if (record->type == RecordType::header &&
        well_formed([&] { std::tie(facts_.header, numbers_) = decode_header(record->payload); })) {
      if (follows_later_preamble(file_, record->begin)) break;
      if (preamble != tape_preamble()) note_damage(kPreambleBytes);
      return;
    }
  }
  if (preamble.empty()) throw Error(fmt::format("{} is empty: nothing was recorded on it", name()));
  if (!has_magic) throw Error(fmt::format("{} is not a gputape tape", name()));
  throw Error(
      fmt::format("{} is cut off or damaged within its header, so none of it can be read", name()));
}

std::optional<Rollup> TapeReader::rollup_at(Offset offset, Offset end,
                                            const SeriesFilter& wants_histogram) {
  std::optional<Rollup> rollup;
  if (const auto record = file_.record_at(offset); record && record->end == end) {
    well_formed([&] { rollup = decode_rollup(*record, numbers_, wants_histogram); });
  }
  return rollup;
}

// The rollups that cover bytes [begin, end) with no hole, oldest first. The last is at `newest`.
std::optional<std::vector<Rollup>> TapeReader::rollups_back_to(
    Offset newest, Offset begin, Offset end, const SeriesFilter& wants_histogram) {
  std::vector<Rollup> chain;
  for (Offset next = newest; next >= begin; next = chain.back().previous) {
    auto rollup = rollup_at(next, chain.empty() ? end : chain.back().begin, wants_histogram);
    if (!rollup) return std::nullopt;
    std::string().swap(rollup->process_tallies);
    std::string().swap(rollup->stacks);
    chain.push_back(std::move(*rollup));
  }
  if (chain.empty() || chain.back().begin != begin) return std::nullopt;
  std::reverse(chain.begin(), chain.end());
  return chain;
}

std::string TapeReader::process_tallies_of(const Rollup& rollup) {
  std::string tallies;
  if (const auto record = file_.record_at(rollup.end)) {
    const auto wants_none = [](SeriesKey /*key*/) { return false; };
    well_formed([&] { tallies = decode_rollup(*record, numbers_, wants_none).process_tallies; });
  }
  return tallies;
}

std::optional<StackRollup> TapeReader::stacks_of(const Rollup& rollup) {
  std::optional<StackRollup> stacks;
  if (const auto record = file_.record_at(rollup.end)) {
    const auto wants_none = [](SeriesKey /*key*/) { return false; };
    well_formed(
        [&] { stacks = decode_stack_rollup(decode_rollup(*record, numbers_, wants_none).stacks); });
  }
  return stacks;
}

std::optional<StackBatch> TapeReader::stacks_at(Offset offset) {
  std::optional<StackBatch> batch;
  if (const auto record = file_.record_at(offset); record && record->type == RecordType::stacks)
    well_formed([&] { batch = decode_stacks(record->payload); });
  return batch;
}

bool TapeReader::is_undamaged() {
  Offset from = kPreambleBytes;
  while (const auto record = file_.record_at(from)) from = record->end;
  return !file_.next_record(from, end_);
}

void TapeReader::find_rollups() {
  constexpr Offset kStride = Offset{1} << 18;
  Offset newest = 0;
  Offset after_newest = 0;
  for (Offset before = end_; newest == 0 && before > 0; before -= std::min(before, kStride)) {
    Offset from = before - std::min(before, kStride);
    while (const auto record = file_.next_record(from, before)) {
      from = record->end;
      if (record->type != RecordType::rollup) continue;
      newest = record->begin;
      after_newest = record->end;
    }
  }
  if (auto chain = rollups_back_to(newest, kPreambleBytes, after_newest)) {
    rollups_ = std::move(*chain);
    tail_ = after_newest;
  }
}

void TapeReader::read_facts() {
  for (const Rollup& rollup : rollups_) {
    for (const Offset offset : rollup.facts) {
      const auto record = file_.record_at(offset);
      if (!record || !well_formed([&] { take_record(*record); })) note_damage(1);
    }
    for (const auto& [type, count] : rollup.bulk_counts) facts_.bulk_types.insert(type);
    for (const auto& [key, tally] : rollup.series) note_reading(key, *tally.last);
    note_series(kHost, rollup.marked.to_ms);
  }

  Offset from = tail_;
  RepeatFinder repeats(numbers_);
  while (const auto record = file_.next_record(from, end_)) {
    note_damage(record->begin - from);
    if (!is_fact(record->type)) facts_.bulk_types.insert(record->type);
    from = record->end;
    if (repeats.is_repeat(*record, damaged_bytes_ > 0) ||
        !well_formed([&] { take_record(*record); }))
      note_damage(record->end - record->begin);
  }
  read_to_ = from;
  // Past the header of another tape, as `cat` would append it, nothing is this tape's.
  if (end_ < file_.size() || !file_.is_torn_tail(from)) note_damage(file_.size() - from);

  if (damaged_bytes_ > 0) {
    facts_.events.push_back(damage_event(first_damage_ms_, name(), damaged_bytes_));
  }
}

bool TapeReader::catch_up(const os::FileStatus& status) {
  if (damaged_bytes_ > 0 || !file_.grow_to(status)) return false;
  end_ = file_.size();
  while (const auto record = file_.record_at(read_to_)) {
    if (record->type == RecordType::header || record->type == RecordType::rollup ||
        !well_formed([&] { take_record(*record); }))
      return false;
    if (!is_fact(record->type)) facts_.bulk_types.insert(record->type);
    read_to_ = record->end;
  }
  if (!facts_.header.is_imported()) name_vendors();
  return file_.is_torn_tail(read_to_);
}

void TapeReader::take_record(const Record& record) {
  if (record.type == RecordType::header &&
      (decode_header(record.payload).first.id != facts_.header.id ||
       follows_later_preamble(file_, record.begin))) {
    end_ = record.begin;
  }
  if (record.type == RecordType::samples) {
    decoder_.decode(
        record.payload, numbers_, [](SeriesKey /*key*/) { return true; },
        [&](const Column& column) { note_reading(column.key, column[column.size() - 1]); });
  }
  decode_item(record, [&]<class Item>(const Item& item) {
    if constexpr (is_fact(kCodecOf<Item>.type)) keep(facts_, item);
    if constexpr (requires { item.source; }) note_series(item.source, 0);
    if constexpr (requires { item.time_ms; }) note_series(kHost, item.time_ms);
    if constexpr (requires { item.latest_ms(); }) note_series(kHost, item.latest_ms());
  });
}

// The first release recorded through NVML alone, and did not say so.
void TapeReader::name_vendors() {
  for (auto& [source, device] : facts_.devices) {
    if (device.vendor.empty()) device.vendor = kNvidia;
  }
  if (auto unnamed = facts_.drivers.extract("")) {
    unnamed.key() = unnamed.mapped().vendor = kNvidia;
    unnamed.mapped().api = facts_.header.origin;
    facts_.drivers.insert(std::move(unnamed));
  }
}

// A GPU whose description was lost still has its readings.
void TapeReader::note_series(SourceId source, Millis last_ms) {
  if (source != kHost) facts_.devices[source].source = source;
  facts_.length_ms = std::max(facts_.length_ms, last_ms);
}

void TapeReader::note_reading(SeriesKey key, const Sample& last) {
  note_series(key.source, last.time_ms);
  if (key.metric == Metric::memory_used_mib) facts_.memory_interval_ms = last.interval_ms;
}

void TapeReader::note_damage(Offset bytes) {
  if (damaged_bytes_ == 0) first_damage_ms_ = facts_.length_ms;
  damaged_bytes_ += bytes;
}

void TapeReader::visit(TapeVisitor& visitor, Offset from) {
  if (from > end_) from = 0;
  for (const Rollup& rollup : rollups_) {
    if (rollup.end > from) visit_rollup(rollup, visitor);
  }
  visit_bytes(std::max(from, tail_), end_, visitor);
  if (is_kept_closed_) keep_closed();
}

void TapeReader::keep_closed() {
  is_kept_closed_ = true;
  file_.close();
  decoder_ = SampleDecoder();
}

void TapeReader::for_each_payload(RecordType type,
                                  const std::function<void(std::string_view)>& take,
                                  const RollupFilter& passes_over, Offset from) {
  if (PayloadVisitor visitor(type, take, passes_over); facts_.bulk_types.contains(type))
    visit(visitor, from);
}

void TapeReader::visit_rollup(const Rollup& rollup, TapeVisitor& visitor) {
  if (visitor.take_rollup(rollup)) return;
  const auto children =
      rollups_back_to(rollup.last_child, rollup.begin, rollup.end,
                      [&](SeriesKey key) { return visitor.wants_histogram(key); });
  const auto is_lower = [&](const Rollup& child) { return child.level < rollup.level; };
  if (children && std::all_of(children->begin(), children->end(), is_lower)) {
    for (const Rollup& child : *children) visit_rollup(child, visitor);
  } else {
    visit_bytes(rollup.begin, rollup.end, visitor);
  }
  visitor.leave_rollup();
}

void TapeReader::visit_bytes(Offset begin, Offset end, TapeVisitor& visitor) {
  Offset skipped = 0;
  Millis sound_until_ms = 0;
  Offset from = begin;
  RepeatFinder repeats(numbers_);

  const bool passes_marks = !visitor.wants_marks() && facts_.bulk_types.contains(RecordType::marks);
  const auto next_record = [&] {
    if (passes_marks) from = file_.pass_over(RecordType::marks, from);
    return file_.next_record(from, end);
  };

  while (const auto record = next_record()) {
    skipped += record->begin - from;
    from = record->end;
    if (damaged_bytes_ > 0 && repeats.is_repeat(*record, true)) continue;
    const bool sound = well_formed([&] {
      if (record->type == RecordType::samples && visitor.wants_samples()) {
        const Millis last_ms = decoder_.decode(
            record->payload, numbers_, [&](SeriesKey key) { return visitor.wants_series(key); },
            [&](const Column& column) { visitor.take_column(column); });
        if (skipped == 0 || sound_until_ms == 0) sound_until_ms = last_ms;
        visitor.end_block();
      } else if (!is_fact(record->type)) {
        visitor.take_record(*record);
      }
    });
    if (!sound) skipped += record->end - record->begin;
  }
  // What lies under rollups was not read on opening, so damage there only shows now.
  if (begin >= tail_ || damaged_bytes_ > 0) return;
  damaged_bytes_ = skipped + (end - std::min(from, end));
  if (damaged_bytes_ > 0)
    facts_.events.push_back(damage_event(sound_until_ms, name(), damaged_bytes_));
}

}  // namespace gputape::tape
