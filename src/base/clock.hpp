#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace gputape {

// Milliseconds: a length of time, or an instant counted from a tape's start or the Unix epoch.
using Millis = std::int64_t;

using SteadyTime = std::chrono::steady_clock::time_point;

inline SteadyTime steady_now() { return std::chrono::steady_clock::now(); }

inline Millis millis_between(SteadyTime earlier, SteadyTime later) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(later - earlier).count();
}

inline std::int64_t nanos_of(SteadyTime time) {
  return std::chrono::nanoseconds(time.time_since_epoch()).count();
}

inline double to_seconds(Millis length) { return static_cast<double>(length) / 1000; }

Millis unix_now_ms();

// "2026-01-05T09:30:00.000Z"
std::string iso_utc(Millis unix_ms);

// Whole seconds in the local zone, by a strftime pattern.
std::string local_time(Millis unix_ms, const char* pattern);

}  // namespace gputape
