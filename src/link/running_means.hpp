#pragma once

#include <map>

#include "link/latest_readings.hpp"

namespace gputape::link {

// The means of a recorder's readings, each over the time since it was last asked for. A single
// reading that is taken at the same point of every step can be far from the mean.
class RunningMeans {
 public:
  // It is the newest reading if none has come since, and nothing if that is unknown.
  std::optional<double> take(const LatestReadings& readings, size_t gpu, const std::string& metric,
                             SteadyTime now);

  // The time between these two is left out.
  void pause(const LatestReadings& readings);
  void resume(const LatestReadings& readings);

 private:
  using Key = std::pair<size_t, std::string>;

  struct Course {
    std::optional<LatestReadings::Integral> last;
    double sum = 0;  // these two since its mean was taken
    Millis covered_ms = 0;

    void advance(const LatestReadings& readings, const Key& key);
  };

  std::optional<double> take_mean(const LatestReadings& readings, const Key& key, Millis least_ms);

  std::map<Key, Course> courses_;
  bool is_paused_ = false;
};

}  // namespace gputape::link
