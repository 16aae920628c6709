#include "sim/model/load_history.hpp"

namespace gputape::sim {

void LoadHistory::clear() {
  count_ = 0;
  level_ = 0;
}

void LoadHistory::set(double time_s, double level) {
  if (level == level_) return;
  const bool merges = count_ >= 2 && time_s - point(count_ - 2).time_s < kResolutionS;
  const std::uint64_t number = merges ? count_ - 1 : count_;
  points_[number % kCapacity] = {time_s, busy_seconds(time_s)};
  count_ = number + 1;
  level_ = level;
}

double LoadHistory::busy_seconds(double time_s) const {
  if (count_ == 0) return 0;
  Point later = point(count_ - 1);
  if (time_s >= later.time_s) return later.busy_seconds + level_ * (time_s - later.time_s);
  const auto interpolate = [&](const Point& earlier) {
    const double share = (time_s - earlier.time_s) / (later.time_s - earlier.time_s);
    return earlier.busy_seconds + share * (later.busy_seconds - earlier.busy_seconds);
  };
  const std::uint64_t oldest = count_ > kCapacity ? count_ - kCapacity : 0;
  for (std::uint64_t number = count_ - 1; number-- > oldest;) {
    if (point(number).time_s <= time_s) return interpolate(point(number));
    later = point(number);
  }
  // What has left the ring is taken to have been spread evenly.
  return time_s <= 0 ? 0 : interpolate({0, 0});
}

double LoadHistory::mean(double from_s, double to_s) const {
  return (busy_seconds(to_s) - busy_seconds(from_s)) / (to_s - from_s);
}

}  // namespace gputape::sim
