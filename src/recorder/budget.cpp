#include "recorder/budget.hpp"

#include <algorithm>
#include <utility>

namespace gputape {
namespace {

constexpr Millis kLongestIntervalMs = 10'000;

double share_of(const Pace& pace) { return pace.cost_s / to_seconds(pace.interval_ms); }

// Few, round steps keep an interval from changing with every call's jitter.
Millis next_interval(const Pace& pace) {
  for (const Millis factor : {2, 3, 5, 10, 20, 30, 50, 100}) {
    const Millis longer_ms = pace.wanted_ms * factor;
    if (longer_ms > pace.interval_ms && longer_ms <= kLongestIntervalMs) return longer_ms;
  }
  return pace.interval_ms;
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

void fit_budget(std::span<Pace> paces, double allowance) {
  for (Pace& pace : paces) pace.interval_ms = pace.wanted_ms;
  const auto rank = [](const Pace& pace) { return std::pair(!pace.is_fast, share_of(pace)); };
  while (true) {
    double total = 0;
    Pace* costliest = nullptr;
    for (Pace& pace : paces) {
      total += share_of(pace);
      const bool is_worth_slowing =
          share_of(pace) > allowance / 50 && next_interval(pace) != pace.interval_ms;
      if (is_worth_slowing && (costliest == nullptr || rank(pace) > rank(*costliest))) {
        costliest = &pace;
      }
    }
    if (total <= allowance || costliest == nullptr) return;
    costliest->interval_ms = next_interval(*costliest);
  }
}

}  // namespace gputape
