#pragma once

// What a GPU can draw. The recorder, the importers and the analysis hold readings to these bounds.

#include <algorithm>
#include <optional>

#include "base/time.hpp"

namespace gputape::inline model {

// A GPU passes its limit for moments, by half or so, but some sensors now and then give nonsense.
inline constexpr int kMostTimesPowerLimit = 3;

// An energy counter moves every 100 ms, but real logs show it up to 2 s early or late.
inline constexpr Millis kCounterSlipMs = 2000;
inline constexpr Millis kShortestStandstillMs = 3000;

// The most that it draws for seconds on end. A limit may be misread, so readings can raise it.
inline double most_mean_power_w(std::optional<double> limit_w, double highest_read_w) {
  constexpr double kHighestLimitW = 1500;
  return 1.5 * std::max(limit_w.value_or(kHighestLimitW), highest_read_w);
}

}  // namespace gputape::inline model
