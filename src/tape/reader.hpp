#pragma once

#include <map>
#include <set>

#include "tape/bulk_codec.hpp"
#include "tape/rollup.hpp"

namespace gputape::tape {

struct TapeFacts {
  Header header;
  std::map<std::string, Driver> drivers;  // by vendor
  std::map<SourceId, DeviceInfo> devices;
  std::optional<Job> job;
  std::vector<Event> events;  // with one of kind "damaged" if bytes had to be skipped
  std::optional<Ending> ending;
  std::multimap<std::uint32_t, ProcessInfo> processes;  // by PID, then by time
  std::set<RecordType> bulk_types;                      // of which it has records
  Millis memory_interval_ms = 0;  // intended for the newest reading of a GPU's memory
  Millis length_ms = 0;           // up to the last thing on it

  bool is_simulated() const {
    return std::any_of(drivers.begin(), drivers.end(),
                       [](const auto& of) { return of.second.simulated; });
  }

  // The last process to have had that PID by then; null if none is described.
  const ProcessInfo* process_at(std::uint32_t pid, Millis time_ms) const;

  // As `--gpus` takes it. Beside NVIDIA's GPUs, recorded or not, another vendor's is like "amd0".
  std::string label_of(const DeviceInfo& device) const;

  // Sources are numbered as each vendor's driver happens to start, so their order varies by run.
  std::vector<const DeviceInfo*> devices_by_vendor() const;
};

// Receives a tape's readings in the order they were written.
class TapeVisitor {
 public:
  virtual ~TapeVisitor() = default;

  // Returns true to accept the rollup in place of everything that it covers.
  virtual bool take_rollup(const Rollup& /*rollup*/) { return false; }
  // After all that a rollup covers, if it was not accepted.
  virtual void leave_rollup() {}
  // A tally's histogram that is not wanted may be empty.
  virtual bool wants_histogram(SeriesKey /*key*/) const { return true; }
  virtual bool wants_samples() const { return true; }
  virtual bool wants_marks() const { return false; }
  virtual bool wants_series(SeriesKey /*key*/) const { return true; }
  virtual void take_column(const Column& /*column*/) {}
  virtual void end_block() {}
  // Any other bulk record. It may throw MalformedRecord.
  virtual void take_record(const Record& /*record*/) {}
};

// Reads a tape as it was when opened, whether finished, growing, cut off or damaged. A file with
// nothing to offer throws Error.
class TapeReader {
 public:
  // A tape up to this size is checked whole, which finds any damage in it.
  static constexpr Offset kReadWholeBytes = Offset{32} << 20;

  explicit TapeReader(const std::string& path, Offset read_whole_bytes = kReadWholeBytes);
  TapeReader(os::Fd file, std::string name, Offset read_whole_bytes = kReadWholeBytes);
  TapeReader(TapeReader&&) = default;
  TapeReader& operator=(TapeReader&&) = default;

  // Far cheaper than opening it again.
  TapeReader copy() const { return *this; }

  // Takes in the records that have been appended to the file with that status. False if it has to
  // be opened again, as after a rollup or anything out of order.
  bool catch_up(const os::FileStatus& status);

  const std::string& name() const { return file_.name(); }
  const TapeFacts& facts() const { return facts_; }

  // Where its last sound record ends. A visit `from` there may leave out all that lies before.
  Offset read_to() const { return read_to_; }

  void visit(TapeVisitor& visitor, Offset from = 0);

  // Of one of its rollups; empty if that has none. They can be large, and few visitors want them.
  std::string process_tallies_of(const Rollup& rollup);

  // Likewise. Nothing if it says nothing of stacks, or nothing sound.
  std::optional<StackRollup> stacks_of(const Rollup& rollup);
  // Nothing if no sound record of stacks lies at that offset.
  std::optional<StackBatch> stacks_at(Offset offset);

  // For one of many, whose name is its path: it holds no descriptor or buffer between visits.
  void keep_closed();

  // Says that what a rollup covers is not wanted.
  using RollupFilter = std::function<bool(const Rollup&)>;

  // Calls `take` with each bulk item of that type, in the order they were written. `passes_over` is
  // asked only of rollups that cover some.
  template <class Item, class Take>
  void for_each(Take take, const RollupFilter& passes_over = {}, Offset from = 0) {
    for_each_payload(
        kCodecOf<Item>.type,
        [&](std::string_view payload) { take(kCodecOf<Item>.decode(payload)); }, passes_over, from);
  }

 private:
  TapeReader(const TapeReader&) = default;

  void read_header();
  bool is_undamaged();
  void find_rollups();
  void read_facts();
  void take_record(const Record& record);
  void name_vendors();
  void for_each_payload(RecordType type, const std::function<void(std::string_view)>& take,
                        const RollupFilter& passes_over, Offset from);
  void note_series(SourceId source, Millis last_ms);
  void note_reading(SeriesKey key, const Sample& last);
  void note_damage(Offset bytes);
  std::optional<Rollup> rollup_at(Offset offset, Offset end, const SeriesFilter& wants_histogram);
  std::optional<std::vector<Rollup>> rollups_back_to(Offset newest, Offset begin, Offset end,
                                                     const SeriesFilter& wants_histogram = {});
  void visit_rollup(const Rollup& rollup, TapeVisitor& visitor);
  void visit_bytes(Offset begin, Offset end, TapeVisitor& visitor);

  RecordFile file_;
  Offset end_;
  MetricNumbers numbers_;
  SampleDecoder decoder_;
  TapeFacts facts_;
  std::vector<Rollup> rollups_;   // cover everything before tail_, oldest first
  Offset tail_ = kPreambleBytes;  // from here on, every record is read
  Offset read_to_ = kPreambleBytes;
  Offset damaged_bytes_ = 0;
  Millis first_damage_ms_ = 0;
  bool is_kept_closed_ = false;
};

}  // namespace gputape::tape
