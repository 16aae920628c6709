// The recent past of a piecewise constant load. It lives in shared memory; all zeros means idle.
#pragma once

#include <array>
#include <cstdint>

namespace gputape::sim {

class LoadHistory {
 public:
  void clear();
  // Times must not decrease.
  void set(double time_s, double level);
  double level() const { return level_; }
  // The integral of the level up to time_s.
  double busy_seconds(double time_s) const;
  double mean(double from_s, double to_s) const;

 private:
  struct Point {
    double time_s;
    double busy_seconds;
  };

  // Changes closer than this are merged, so the ring always spans two sensor periods of 1 s.
  static constexpr double kResolutionS = 0.005;
  static constexpr std::uint64_t kCapacity = 850;

  const Point& point(std::uint64_t number) const { return points_[number % kCapacity]; }

  std::uint64_t count_;
  double level_;
  std::array<Point, kCapacity> points_;
};

}  // namespace gputape::sim
