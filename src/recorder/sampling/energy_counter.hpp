#pragma once

#include <optional>

#include "base/time.hpp"

namespace gputape::recorder {

// Turns a GPU's energy counter, which can be reset, be misread or stick, into a total that starts
// at 0 and only grows. Where the counter fails, the readings of power fill in.
class EnergyCounter {
 public:
  struct Step {
    std::optional<double> total_j;  // nothing while a reading is in doubt
    bool was_reset = false;
    bool has_stuck = false;  // only in the step that finds it so
  };

  void take_power(double power_w, Millis time_ms);
  Step take(double counter_j, Millis time_ms, std::optional<double> limit_w);

 private:
  struct Reading {
    double counter_j = 0;
    Millis time_ms = 0;
    double drawn_j = 0;  // the integral of power up to then
    double total_j = 0;  // once it is trusted
  };

  double drawn_j(Millis time_ms) const;
  bool can_follow(const Reading& earlier, const Reading& later) const;
  bool is_expected(const Reading& reading) const;
  Step stand_still(Reading reading);
  void trust(Reading reading, double gained_j);

  std::optional<double> power_w_;
  Millis power_ms_ = 0;
  Millis unread_until_ms_ = -1;  // the end of the last gap in its readings
  double drawn_j_ = 0;
  double highest_w_ = 0;
  std::optional<double> limit_w_;

  std::optional<Reading> trusted_;
  std::optional<Reading> doubted_;      // the first of those that agree only with each other
  std::optional<Reading> before_move_;  // the reading before the counter last moved
  Reading moved_;                       // and the one after
  bool is_stuck_ = false;
};

}  // namespace gputape::recorder
