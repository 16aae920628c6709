#pragma once

#include <optional>

#include "base/time.hpp"

namespace gputape::sources::amd {

// On some cards the energy counter wraps early, or has another unit. So it is first held against
// the readings of power, and each later step of it that disagrees is replaced by theirs.
class CheckedCounter {
 public:
  void take_power(double power_w, Millis time_ms);

  // Gives the energy since the first call. Nothing while the counter is on trial, or has failed it.
  std::optional<double> take(double counter_j, Millis time_ms);

  bool has_failed() const { return has_failed_; }

 private:
  // The time since the counter's last reading that counts.
  struct Window {
    Millis from_ms = 0;
    double counter_j = 0;
    double drawn_j = 0;
    double lowest_w = 0;
    double highest_w = 0;
    Millis longest_step_ms = 0;  // between readings of power
  };

  void draw_until(Millis time_ms);

  std::optional<double> power_w_;
  Millis power_ms_ = 0;
  Millis drawn_until_ms_ = 0;
  std::optional<Window> window_;
  std::optional<double> total_j_;
  bool has_failed_ = false;
};

}  // namespace gputape::sources::amd
