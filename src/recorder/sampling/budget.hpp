#pragma once

// How often each question may be put to the driver, given what it costs.

#include <array>
#include <span>

#include "base/time.hpp"

namespace gputape::recorder {

// The median of the last five calls, so that one slow call changes nothing. 0 until there are
// three.
class RecentCost {
 public:
  void add(double seconds);
  double seconds() const;
  size_t count() const { return count_; }

 private:
  std::array<double, 5> recent_s_{};
  size_t count_ = 0;
};

struct ProbeSchedule {
  bool is_fast = false;  // wanted at every tick, and the last to be slowed
  Millis wanted_ms = 0;
  double cost_s = 0;
  Millis interval_ms = 0;  // set by fit_budget
};

// The share of the time that the driver may be held for each GPU: 2%, and 5% in all.
double driver_allowance(size_t gpus);

// Lengthens intervals, the costliest first and none beyond 10 s, until they fit the allowance.
void fit_budget(std::span<ProbeSchedule> schedules, double allowance);

}  // namespace gputape::recorder
