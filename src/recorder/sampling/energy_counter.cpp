#include "recorder/sampling/energy_counter.hpp"

#include <utility>

#include "model/sensors/power.hpp"

namespace gputape::recorder {
namespace {

// Across a longer gap, the readings of power are no evidence against the counter.
constexpr Millis kPowerGapMs = 1500;

}  // namespace

double EnergyCounter::drawn_j(Millis time_ms) const {
  return drawn_j_ + power_w_.value_or(0) * to_seconds(time_ms - power_ms_);
}

void EnergyCounter::take_power(double power_w, Millis time_ms) {
  if (time_ms - power_ms_ > kPowerGapMs) unread_until_ms_ = time_ms;
  drawn_j_ = drawn_j(time_ms);
  power_w_ = power_w;
  power_ms_ = time_ms;
  highest_w_ = std::max(highest_w_, power_w);
}

bool EnergyCounter::can_follow(const Reading& earlier, const Reading& later) const {
  const double gained_j = later.counter_j - earlier.counter_j;
  return gained_j >= 0 &&
         gained_j <= most_mean_power_w(limit_w_, highest_w_) *
                         to_seconds(later.time_ms - earlier.time_ms + kCounterSlipMs);
}

// Between readings that are far apart, a glitch can stay under the limit. The counter's own pace
// counts too, as readings of power that fall in step with a job can be a fraction of the truth.
bool EnergyCounter::is_expected(const Reading& reading) const {
  if (!can_follow(moved_, reading) || reading.counter_j < trusted_->counter_j) return false;
  if (!power_w_ || unread_until_ms_ > moved_.time_ms || reading.time_ms - power_ms_ > kPowerGapMs)
    return true;
  double expected_j = reading.drawn_j - moved_.drawn_j;
  if (before_move_ && moved_.time_ms > before_move_->time_ms) {
    expected_j = std::max(expected_j, (moved_.total_j - before_move_->total_j) *
                                          to_seconds(reading.time_ms - moved_.time_ms) /
                                          to_seconds(moved_.time_ms - before_move_->time_ms));
  }
  const double spare_j = most_mean_power_w(limit_w_, highest_w_) / 2;
  return reading.counter_j - moved_.counter_j <= 2 * expected_j + spare_j;
}

EnergyCounter::Step EnergyCounter::take(double counter_j, Millis time_ms,
                                        std::optional<double> limit_w) {
  constexpr Millis kLongestGlitchMs = 500;
  limit_w_ = limit_w;
  const Reading reading{counter_j, time_ms, drawn_j(time_ms)};
  if (!trusted_) trusted_ = moved_ = reading;
  if (counter_j == trusted_->counter_j) return stand_still(reading);
  // Whether it has caught up or not, that time is in the total already.
  if (std::exchange(is_stuck_, false)) {
    trust(reading, reading.drawn_j - trusted_->drawn_j);
    return {trusted_->total_j};
  }
  bool was_reset = false;
  if (!is_expected(reading)) {
    if (!doubted_ || !can_follow(*doubted_, reading)) doubted_ = reading;
    if (time_ms - doubted_->time_ms < kLongestGlitchMs) return {};
    was_reset = !can_follow(moved_, *doubted_);
    trust(*doubted_, was_reset ? doubted_->drawn_j - trusted_->drawn_j
                               : doubted_->counter_j - trusted_->counter_j);
  }
  trust(reading, counter_j - trusted_->counter_j);
  return {trusted_->total_j, was_reset};
}

// The standstill is left on the tape before power fills in, so that a summary can see it. So is a
// counter that never moved, for which every view goes by power.
EnergyCounter::Step EnergyCounter::stand_still(Reading reading) {
  doubted_.reset();
  const bool was_stuck = is_stuck_;
  is_stuck_ =
      before_move_ && power_w_ && trusted_->time_ms - moved_.time_ms >= kShortestStandstillMs;
  reading.total_j = trusted_->total_j;
  if (is_stuck_) {
    // It may have stopped at any time within its last move.
    const double last_move_j =
        std::max(moved_.total_j - before_move_->total_j, moved_.drawn_j - before_move_->drawn_j);
    reading.total_j = before_move_->total_j + last_move_j + reading.drawn_j - moved_.drawn_j;
  }
  trusted_ = reading;
  return {reading.total_j, false, is_stuck_ && !was_stuck};
}

void EnergyCounter::trust(Reading reading, double gained_j) {
  reading.total_j = trusted_->total_j + gained_j;
  before_move_ = trusted_;
  trusted_ = moved_ = reading;
  doubted_.reset();
}

}  // namespace gputape::recorder
