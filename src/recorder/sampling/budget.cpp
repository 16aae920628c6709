#include "recorder/sampling/budget.hpp"

#include <algorithm>
#include <utility>

namespace gputape::recorder {
namespace {

constexpr Millis kLongestIntervalMs = 60'000;

// Few, round steps keep an interval from changing with every call's jitter.
constexpr auto kFactors = std::to_array<Millis>({1, 2, 3, 5, 10, 20, 30, 60, 100, 200, 300, 600});

double share_of(const ProbeSchedule& schedule) {
  return schedule.cost_s / to_seconds(schedule.interval_ms);
}

// A fast probe may take four times as much as a slow one before it is the costlier.
double burden_of(const ProbeSchedule& schedule) {
  return share_of(schedule) / (schedule.is_fast ? 4 : 1);
}

// The same, one step slower (1) or faster (-1). Nothing at the end of its range.
std::optional<ProbeSchedule> stepped(ProbeSchedule schedule, int step) {
  const auto position =
      std::find(kFactors.begin(), kFactors.end(), schedule.interval_ms / schedule.wanted_ms) -
      kFactors.begin() + step;
  if (position < 0 || position >= std::ssize(kFactors)) return std::nullopt;
  schedule.interval_ms = schedule.wanted_ms * kFactors[static_cast<size_t>(position)];
  return schedule.interval_ms <= kLongestIntervalMs ? std::optional(schedule) : std::nullopt;
}

double total_share(std::span<const ProbeSchedule> schedules) {
  double total = 0;
  for (const ProbeSchedule& schedule : schedules) total += share_of(schedule);
  return total;
}

bool slow_costliest(std::span<ProbeSchedule> schedules, double allowance) {
  if (total_share(schedules) <= allowance) return false;
  ProbeSchedule* costliest = nullptr;
  for (ProbeSchedule& schedule : schedules) {
    const bool is_worth_slowing = share_of(schedule) > allowance / 50 && stepped(schedule, 1);
    if (is_worth_slowing && (costliest == nullptr || burden_of(schedule) > burden_of(*costliest)))
      costliest = &schedule;
  }
  if (costliest != nullptr) *costliest = *stepped(*costliest, 1);
  return costliest != nullptr;
}

bool hasten_cheapest(std::span<ProbeSchedule> schedules, double allowance) {
  const double room = allowance - total_share(schedules);
  ProbeSchedule* cheapest = nullptr;
  for (ProbeSchedule& schedule : schedules) {
    const auto faster = stepped(schedule, -1);
    const bool fits = faster && share_of(*faster) - share_of(schedule) <= room;
    if (fits && (cheapest == nullptr || burden_of(schedule) < burden_of(*cheapest)))
      cheapest = &schedule;
  }
  if (cheapest != nullptr) *cheapest = *stepped(*cheapest, -1);
  return cheapest != nullptr;
}

}  // namespace

void RecentCost::add(double seconds) { recent_s_[count_++ % recent_s_.size()] = seconds; }

double RecentCost::seconds() const {
  auto sorted = recent_s_;
  std::sort(sorted.begin(), sorted.end());
  return sorted[sorted.size() / 2];
}

double driver_allowance(size_t gpus) {
  return std::min(0.05, 0.02 * static_cast<double>(std::max<size_t>(gpus, 1)));
}

double fit_budget(std::span<ProbeSchedule> schedules, double allowance) {
  for (ProbeSchedule& schedule : schedules) schedule.interval_ms = schedule.wanted_ms;
  if (const double share = total_share(schedules); share <= allowance) return share;
  while (slow_costliest(schedules, allowance)) {
  }
  // The last step can free more than was lacking.
  while (hasten_cheapest(schedules, allowance)) {
  }
  return total_share(schedules);
}

bool ExtraCalls::try_spend(double cost_s, Millis time_ms) {
  constexpr double kBurst = 20;
  if (!share_) return true;
  const Millis passed_ms = time_ms - std::exchange(asked_ms_, time_ms);
  debt_s_ = std::max(0.0, debt_s_ - *share_ * to_seconds(passed_ms));
  if (debt_s_ > kBurst * cost_s) return false;
  debt_s_ += cost_s;
  return true;
}

}  // namespace gputape::recorder
