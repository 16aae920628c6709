#pragma once

#include <optional>

#include "base/time.hpp"

namespace gputape::recorder {

// Turns a GPU's energy counter, which can be reset or misread, into a total that starts at 0 and
// only grows. An impossible reading is a glitch unless the next one follows on from it.
class EnergyCounter {
 public:
  struct Step {
    std::optional<double> total_j;  // nothing while a reading is in doubt
    bool was_reset = false;
  };

  // `power_w` fills in the time across a reset.
  Step take(double counter_j, Millis time_ms, std::optional<double> power_w);

 private:
  struct Reading {
    double counter_j = 0;
    Millis time_ms = 0;

    bool can_follow(const Reading& earlier) const;
  };

  std::optional<Reading> trusted_;
  std::optional<Reading> doubted_;
  double total_j_ = 0;
};

}  // namespace gputape::recorder
