#pragma once

#include <mutex>

#include "link/board.hpp"
#include "os/ipc/shared_memory.hpp"
#include "os/system/clock.hpp"
#include "recorder/rolling_tape.hpp"

namespace gputape {

// The tape being recorded, and its clock. Both start at the first use, so that the time a driver
// takes to start does not count as the job's. Readings also go on the board. Thread-safe.
class Journal {
 public:
  explicit Journal(TapeSink sink, std::optional<Millis> segment_ms = std::nullopt,
                   std::function<void()> after_tick = {})
      : sink_(std::move(sink)), segment_ms_(segment_ms), after_tick_(std::move(after_tick)) {}

  SteadyTime started_at();
  Millis now_ms() { return std::min(millis_between(started_at(), steady_now()), end_ms_.load()); }

  // Stops the clock, so that the wait for a last sample does not count as the job's time either.
  void stop_clock() { end_ms_ = now_ms(); }

  template <class Item>
  void write(const Item& item) {
    const std::lock_guard lock(mutex_);
    writer().write(item);
    if constexpr (requires { board()->put(item); }) {
      if (board_) board()->put(item);
    }
  }

  void event(std::string kind, SourceId source, std::string message) {
    write(Event{now_ms(), std::move(kind), source, std::move(message)});
  }

  // False if the value is outside the metric's valid range, and so left out.
  bool add(SeriesKey key, double value, Millis time_ms, Millis interval_ms);

  int board_descriptor() const { return board_.descriptor(); }

  void end_tick();
  void flush();
  void finish(const Overhead& overhead);

 private:
  RollingTape& writer();
  Board* board() const { return board_.as<Board>(); }

  std::mutex mutex_;
  TapeSink sink_;
  const std::optional<Millis> segment_ms_;
  const std::function<void()> after_tick_;
  SharedMemory board_ = SharedMemory::create(sizeof(Board));
  std::optional<RollingTape> writer_;
  SteadyTime started_at_;
  std::atomic<Millis> end_ms_ = TimeRange::kForever;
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
