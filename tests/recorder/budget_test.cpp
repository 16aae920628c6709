#include "recorder/budget.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace gputape {
namespace {

std::vector<Pace> fitted(double fast_s, double slow_s, size_t gpus) {
  std::vector<Pace> paces(3, {true, 100, fast_s, 0});
  paces.insert(paces.end(), 8, {false, 1000, slow_s, 0});
  fit_budget(paces, driver_allowance(gpus));
  return paces;
}

double held_share(const std::vector<Pace>& paces) {
  double share = 0;
  for (const Pace& pace : paces) share += pace.cost_s / to_seconds(pace.interval_ms);
  return share;
}

TEST(Budget, LeavesAQuickDriverAlone) {
  for (const Pace& pace : fitted(50e-6, 50e-6, 8)) EXPECT_EQ(pace.interval_ms, pace.wanted_ms);
}

TEST(Budget, SlowsTheSlowMetricsFirst) {
  const auto paces = fitted(0.3e-3, 5e-3, 1);
  EXPECT_EQ(paces.front().interval_ms, 100);
  EXPECT_GT(paces.back().interval_ms, 1000);
  EXPECT_LE(held_share(paces), 0.02);
}

TEST(Budget, SparesCallsThatCostNothing) {
  const auto paces = fitted(5e-3, 10e-6, 1);
  EXPECT_GT(paces.front().interval_ms, 100);
  EXPECT_EQ(paces.back().interval_ms, 1000);
  EXPECT_LE(held_share(paces), 0.02);
}

TEST(Budget, HoldsEightGpusToFivePercentInAll) {
  EXPECT_LE(8 * held_share(fitted(5e-3, 5e-3, 8)), 0.05);
}

TEST(Budget, StopsAtTenSeconds) {
  for (const Pace& pace : fitted(1, 1, 1)) EXPECT_EQ(pace.interval_ms, 10'000);
}

TEST(RecentCost, IgnoresOneSlowCall) {
  RecentCost cost;
  cost.add(9);
  EXPECT_EQ(cost.seconds(), 0);
  for (int i = 0; i < 4; ++i) cost.add(0.001);
  EXPECT_EQ(cost.seconds(), 0.001);
}

}  // namespace
}  // namespace gputape
