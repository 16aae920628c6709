#pragma once

// How often each question may be put to the driver, given what it costs.

#include <array>
#include <optional>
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
  bool is_fast = false;  // wanted at every tick, and worth more than the others
  Millis wanted_ms = 0;
  double cost_s = 0;
  Millis interval_ms = 0;  // set by fit_budget
};

// The share of the time for which a driver may be held: 2% for each recorded GPU, and 5% at most.
double driver_allowance(size_t gpus);

// Lengthens intervals, the costliest first and none beyond a minute, until they fit the allowance.
// Returns the share of the time that they then take.
double fit_budget(std::span<ProbeSchedule> schedules, double allowance);

// Pays for calls that no schedule foresees. What was not needed can be spent in a burst.
class ExtraCalls {
 public:
  void allow(double share) { share_ = share; }

  // Charges for the call if it can be afforded, as any can until a share is set.
  bool try_spend(double cost_s, Millis time_ms);

 private:
  std::optional<double> share_;
  double debt_s_ = 0;
  Millis asked_ms_ = 0;
};

}  // namespace gputape::recorder
