#pragma once

#include <atomic>
#include <mutex>

#include "link/latest_readings.hpp"
#include "os/ipc/shared_memory.hpp"
#include "os/system/clock.hpp"
#include "recorder/storage/rolling_tape.hpp"

namespace gputape::recorder {

// The tape being recorded, and its clock. Both start at the first use, so that the time a driver
// takes to start does not count as the job's. Readings are also offered to the job. Thread-safe.
class Recording {
 public:
  explicit Recording(tape::TapeSink sink, const os::Clock& clock = os::kMachineClock,
                     std::optional<Millis> segment_ms = std::nullopt,
                     std::function<void()> after_tick = {})
      : sink_(std::move(sink)),
        clock_(clock),
        segment_ms_(segment_ms),
        after_tick_(std::move(after_tick)) {}

  const os::Clock& clock() const { return clock_; }
  SteadyTime started_at();
  Millis elapsed_ms() { return millis_between(started_at(), clock_.now()); }  // never stops
  Millis now_ms() { return std::min(elapsed_ms(), end_ms_.load()); }

  // Stops the clock, so that the wait for a last sample does not count as the job's time either.
  void stop_clock() { end_ms_ = now_ms(); }

  template <class Item>
  void write(const Item& item) {
    const std::lock_guard lock(mutex_);
    writer().write(item);
    if constexpr (requires { latest_.put(item); }) latest_.put(item);
    if constexpr (std::is_same_v<Item, DeviceInfo>)
      devices_[item.source] = {item.uuid, item.vendor == kAmd && item.used_by_job.value_or(true)};
  }

  // By a UUID as PyTorch gives it. Many AMD GPUs have none, so the only one in use will do.
  std::optional<SourceId> source_of(std::string_view uuid);

  void event(std::string kind, SourceId source, std::string message) {
    write(Event{now_ms(), std::move(kind), source, std::move(message)});
  }

  // False if the value is outside the metric's valid range, and so left out.
  bool add(SeriesKey key, double value, Millis time_ms, Millis interval_ms);

  void add(const StackSample& sample);
  // How much of the tape stacks have taken.
  std::uint64_t stack_bytes();

  SourceId new_source() { return ++last_source_; }
  int readings_descriptor() const { return latest_.descriptor(); }

  void end_process(std::uint32_t pid);
  void end_tick();
  void flush();
  void finish(const Overhead& overhead);

 private:
  RollingTape& writer();
  void pass_on_queued();

  std::mutex mutex_;
  tape::TapeSink sink_;
  const os::Clock& clock_;
  const std::optional<Millis> segment_ms_;
  const std::function<void()> after_tick_;
  link::ReadingsWriter latest_;
  struct Named {
    std::string uuid;
    bool may_lack_uuid = false;
  };
  std::map<SourceId, Named> devices_;
  std::atomic<SourceId> last_source_ = kHost;
  std::optional<RollingTape> writer_;
  // A tick finds the caches cold, so it appends here and not to each of the tape's columns.
  std::vector<std::pair<SeriesKey, Sample>> queued_;
  SteadyTime started_at_;
  std::atomic<bool> has_started_ = false;  // after which that is read without the lock
  std::atomic<Millis> end_ms_ = TimeRange::kForever;
};

// A level that is known more often than it is worth writing: only its changes are written, and
// enough repeats to leave no gap.
class SparseLevel {
 public:
  void offer(Recording& recording, SeriesKey key, std::int64_t value, Millis interval_ms,
             bool is_last);

 private:
  std::optional<Sample> written_;
};

}  // namespace gputape::recorder
