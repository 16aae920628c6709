#include "link/running_means.hpp"

#include <cmath>
#include <utility>

namespace gputape::link {

void RunningMeans::Course::advance(const LatestReadings& readings, const Key& key) {
  const auto before = std::exchange(last, readings.integral(key.first, key.second));
  if (!before || !last || before->column != last->column) return;
  sum += last->sum - before->sum;
  covered_ms += last->covered_ms - before->covered_ms;
}

void RunningMeans::pause(const LatestReadings& readings) {
  is_paused_ = true;
  for (auto& [key, course] : courses_) {
    course.advance(readings, key);
    course.last.reset();
  }
}

void RunningMeans::resume(const LatestReadings& readings) {
  is_paused_ = false;
  for (auto& [key, course] : courses_) course.advance(readings, key);
}

std::optional<double> RunningMeans::take_mean(const LatestReadings& readings, const Key& key,
                                              Millis least_ms) {
  Course& course = courses_[key];
  if (!is_paused_) course.advance(readings, key);
  const double sum = std::exchange(course.sum, 0);
  const Millis covered_ms = std::exchange(course.covered_ms, 0);
  return covered_ms >= least_ms ? std::optional(sum / to_seconds(covered_ms)) : std::nullopt;
}

std::optional<double> RunningMeans::take(const LatestReadings& readings, size_t gpu,
                                         const std::string& metric, SteadyTime now) {
  // The counter moves in steps of 100 ms, but sees what falls between the readings of power.
  constexpr Millis kLeastCountedMs = 2000;
  const double counted = metric == info(Metric::power_w).name
                             ? take_mean(readings, {gpu, "energy_j"}, kLeastCountedMs).value_or(0)
                             : 0;
  const auto mean = take_mean(readings, {gpu, metric}, 1);
  const auto newest = readings.value(gpu, metric, now);
  if (!newest) return std::nullopt;
  // To thousandths, so that a level which never moved comes back as it was.
  return std::round(1000 * (counted > 0 ? counted : mean.value_or(*newest))) / 1000;
}

}  // namespace gputape::link
