#include "sources/amd/energy.hpp"

#include <algorithm>
#include <cmath>

namespace gputape::sources::amd {
namespace {

constexpr double kAgreement = 0.12;
constexpr Millis kShortestTrialMs = 500;
constexpr Millis kLongestTrialMs = 3500;
// Across a longer gap, the readings of power are no evidence against the counter.
constexpr Millis kPowerGapMs = 1500;

}  // namespace

void CheckedCounter::draw_until(Millis time_ms) {
  if (window_) {
    window_->drawn_j += *power_w_ * to_seconds(time_ms - drawn_until_ms_);
    window_->longest_step_ms = std::max(window_->longest_step_ms, time_ms - power_ms_);
  }
  drawn_until_ms_ = time_ms;
}

// A reading of power describes the time before it.
void CheckedCounter::take_power(double power_w, Millis time_ms) {
  power_w_ = power_w;
  draw_until(time_ms);
  power_ms_ = time_ms;
  if (!window_) return;
  window_->lowest_w = std::min(window_->lowest_w, power_w);
  window_->highest_w = std::max(window_->highest_w, power_w);
}

std::optional<double> CheckedCounter::take(double counter_j, Millis time_ms) {
  if (has_failed_ || !power_w_) return std::nullopt;
  draw_until(time_ms);
  if (window_) {
    const Window& of = *window_;
    const double counted_j = counter_j - of.counter_j;
    // A change of power may have come at any time between two readings.
    const double unsure_j = (of.highest_w - of.lowest_w) * to_seconds(of.longest_step_ms);
    const bool agrees =
        counted_j > 0 && std::abs(counted_j - of.drawn_j) <= kAgreement * of.drawn_j + unsure_j;
    if (!total_j_ && (!agrees || time_ms - of.from_ms < kShortestTrialMs)) {
      has_failed_ = time_ms - of.from_ms > kLongestTrialMs;
      return std::nullopt;
    }
    // Across a gap the card may have slept, or the counter wrapped, and nothing is made up for it.
    const double step_j = of.longest_step_ms > kPowerGapMs ? std::max(counted_j, 0.0)
                          : agrees                         ? counted_j
                                                           : of.drawn_j;
    total_j_ = total_j_.value_or(0) + step_j;
  }
  window_ = {time_ms, counter_j, 0, *power_w_, *power_w_};
  return total_j_;
}

}  // namespace gputape::sources::amd
