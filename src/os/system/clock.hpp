#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>

#include "base/time.hpp"

namespace gputape::os {

inline SteadyTime steady_now() { return std::chrono::steady_clock::now(); }
Millis unix_now_ms();

// The time that a recording goes by. This one is the machine's; tests derive their own.
class Clock {
 public:
  virtual ~Clock() = default;

  virtual SteadyTime now() const { return steady_now(); }
  virtual Millis unix_ms() const { return unix_now_ms(); }

  // May return early, as a condition variable may.
  virtual void wait_until(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                          SteadyTime time) const {
    changed.wait_until(lock, time);
  }
};

inline const Clock kMachineClock;

// CPU time used so far: by this process, by this thread, and by the children that were reaped.
double process_cpu_s();
double thread_cpu_s();
double children_cpu_s();

// "2026-01-05T09:30:00.000Z"
std::string iso_utc(Millis unix_ms);

// Whole seconds in the local zone, by a strftime pattern.
std::string local_time(Millis unix_ms, const char* pattern);

// How far the local zone's clocks are ahead of UTC at that instant.
Millis local_offset_ms(Millis unix_ms);

}  // namespace gputape::os
