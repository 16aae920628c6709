#include "recorder/sampling/budget.hpp"

#include <algorithm>
#include <utility>

namespace gputape::recorder {
namespace {

constexpr Millis kLongestIntervalMs = 10'000;

double share_of(const ProbeSchedule& schedule) {
  return schedule.cost_s / to_seconds(schedule.interval_ms);
}

// Few, round steps keep an interval from changing with every call's jitter.
Millis next_interval(const ProbeSchedule& schedule) {
  for (const Millis factor : {2, 3, 5, 10, 20, 30, 50, 100}) {
    const Millis longer_ms = schedule.wanted_ms * factor;
    if (longer_ms > schedule.interval_ms && longer_ms <= kLongestIntervalMs) return longer_ms;
  }
  return schedule.interval_ms;
}

}  // namespace

void RecentCost::add(double seconds) { recent_s_[count_++ % recent_s_.size()] = seconds; }

double RecentCost::seconds() const {
  auto sorted = recent_s_;
  std::sort(sorted.begin(), sorted.end());
  return sorted[sorted.size() / 2];
}

double driver_allowance(size_t gpus) {
  return std::min(0.02, 0.05 / static_cast<double>(std::max<size_t>(gpus, 1)));
}

void fit_budget(std::span<ProbeSchedule> schedules, double allowance) {
  for (ProbeSchedule& schedule : schedules) schedule.interval_ms = schedule.wanted_ms;
  const auto rank = [](const ProbeSchedule& schedule) {
    return std::pair(!schedule.is_fast, share_of(schedule));
  };
  while (true) {
    double total = 0;
    ProbeSchedule* costliest = nullptr;
    for (ProbeSchedule& schedule : schedules) {
      total += share_of(schedule);
      const bool is_worth_slowing =
          share_of(schedule) > allowance / 50 && next_interval(schedule) != schedule.interval_ms;
      if (is_worth_slowing && (costliest == nullptr || rank(schedule) > rank(*costliest))) {
        costliest = &schedule;
      }
    }
    if (total <= allowance || costliest == nullptr) return;
    costliest->interval_ms = next_interval(*costliest);
  }
}

}  // namespace gputape::recorder
