#include "recorder/stacks/cadence.hpp"

#include <cmath>

namespace gputape::recorder {

// Seeds that are close would give first draws that are.
Cadence::Cadence(std::uint64_t seed)
    : random_(static_cast<std::uint32_t>((seed * 0x9E3779B97F4A7C15) >> 32)), point_(draw()) {}

double Cadence::draw() { return std::uniform_real_distribution<double>()(random_); }

Millis Cadence::advance(Millis by_ms) {
  if (!interval_ms_) return 0;
  phase_ += static_cast<double>(by_ms) / static_cast<double>(*interval_ms_);
  // A late sample stands for all that were due.
  Millis weight_ms = 0;
  while (phase_ > point_) {
    weight_ms += *interval_ms_;
    phase_ -= 1;
    point_ = draw();
  }
  return weight_ms;
}

std::optional<Millis> Cadence::wait_ms() const {
  if (!interval_ms_) return std::nullopt;
  return static_cast<Millis>((point_ - phase_) * static_cast<double>(*interval_ms_)) + 1;
}

}  // namespace gputape::recorder
