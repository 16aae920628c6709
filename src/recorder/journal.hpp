#pragma once

#include <mutex>

#include "tape/writer.hpp"

namespace gputape {

// The tape being recorded, and its clock. Both start at the first use, so that the time a driver
// takes to start does not count as the job's. Thread-safe.
class Journal {
 public:
  explicit Journal(TapeSink sink) : sink_(std::move(sink)) {}

  SteadyTime started_at();
  Millis now_ms() { return millis_between(started_at(), steady_now()); }

  template <class Item>
  void write(const Item& item) {
    const std::lock_guard lock(mutex_);
    writer().write(item);
  }

  void event(std::string kind, SourceId source, std::string message) {
    write(Event{now_ms(), std::move(kind), source, std::move(message)});
  }

  // False if the value is outside the metric's valid range, and so left out.
  bool add(SeriesKey key, double value, Millis time_ms, Millis interval_ms);

  void flush();
  void finish(const Overhead& overhead);

 private:
  TapeWriter& writer();

  std::mutex mutex_;
  TapeSink sink_;
  std::optional<TapeWriter> writer_;
  SteadyTime started_at_;
};

// A level that is known more often than it is worth writing: only its changes are written, and
// enough repeats to leave no gap.
class SparseLevel {
 public:
  void offer(Journal& journal, SeriesKey key, std::int64_t value, Millis interval_ms, bool is_last);

 private:
  std::optional<Sample> written_;
};

}  // namespace gputape
