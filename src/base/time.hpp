#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace gputape::inline base {

// Milliseconds: a length of time, or an instant counted from a tape's start or the Unix epoch.
using Millis = std::int64_t;

using SteadyTime = std::chrono::steady_clock::time_point;

inline Millis millis_between(SteadyTime earlier, SteadyTime later) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(later - earlier).count();
}

inline std::int64_t nanos_of(SteadyTime time) {
  return std::chrono::nanoseconds(time.time_since_epoch()).count();
}

inline double to_seconds(Millis length) { return static_cast<double>(length) / 1000; }

}  // namespace gputape::inline base
