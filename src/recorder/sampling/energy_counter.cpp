#include "recorder/sampling/energy_counter.hpp"

#include "model/metric.hpp"

namespace gputape::recorder {

bool EnergyCounter::Reading::can_follow(const Reading& earlier) const {
  // The counter moves in steps, so two readings close together can be a whole step apart.
  const double seconds = to_seconds(time_ms - earlier.time_ms) + 1;
  const double gained_j = counter_j - earlier.counter_j;
  return gained_j >= 0 && gained_j <= info(Metric::power_w).highest * seconds;
}

EnergyCounter::Step EnergyCounter::take(double counter_j, Millis time_ms,
                                        std::optional<double> power_w) {
  const Reading reading{counter_j, time_ms};
  if (!trusted_) trusted_ = reading;
  const bool follows = reading.can_follow(*trusted_);
  if (!follows) {
    if (!doubted_ || !reading.can_follow(*doubted_)) {
      doubted_ = reading;
      return {};
    }
    total_j_ += power_w.value_or(0) * to_seconds(doubted_->time_ms - trusted_->time_ms);
    trusted_ = doubted_;
  }
  total_j_ += reading.counter_j - trusted_->counter_j;
  trusted_ = reading;
  doubted_.reset();
  return {total_j_, !follows};
}

}  // namespace gputape::recorder
