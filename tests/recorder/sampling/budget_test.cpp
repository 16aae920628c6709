#include "recorder/sampling/budget.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace gputape::recorder {
namespace {

std::vector<ProbeSchedule> fitted(double fast_s, double slow_s, size_t gpus) {
  std::vector<ProbeSchedule> schedules(3, {true, 100, fast_s, 0});
  schedules.insert(schedules.end(), 8, {false, 1000, slow_s, 0});
  fit_budget(schedules, driver_allowance(gpus) / static_cast<double>(gpus));
  return schedules;
}

double held_share(const std::vector<ProbeSchedule>& schedules) {
  double share = 0;
  for (const ProbeSchedule& schedule : schedules)
    share += schedule.cost_s / to_seconds(schedule.interval_ms);
  return share;
}

TEST(Budget, LeavesAQuickDriverAlone) {
  for (const ProbeSchedule& schedule : fitted(50e-6, 50e-6, 8))
    EXPECT_EQ(schedule.interval_ms, schedule.wanted_ms);
}

TEST(Budget, SlowsTheSlowMetricsFirst) {
  const auto schedules = fitted(0.3e-3, 5e-3, 1);
  EXPECT_EQ(schedules.front().interval_ms, 100);
  EXPECT_GT(schedules.back().interval_ms, 1000);
  EXPECT_LE(held_share(schedules), 0.02);
}

TEST(Budget, SparesCallsThatCostNothing) {
  const auto schedules = fitted(5e-3, 10e-6, 1);
  EXPECT_GT(schedules.front().interval_ms, 100);
  EXPECT_EQ(schedules.back().interval_ms, 1000);
  EXPECT_LE(held_share(schedules), 0.02);
}

TEST(Budget, HoldsEightGpusToFivePercentInAll) {
  EXPECT_LE(8 * held_share(fitted(5e-3, 5e-3, 8)), 0.05);
}

TEST(Budget, StopsAtAMinute) {
  for (const ProbeSchedule& schedule : fitted(1, 1, 1)) EXPECT_EQ(schedule.interval_ms, 60'000);
}

TEST(Budget, OneCostlyCallPaysAlone) {
  for (const double cost_s : {3e-3, 10e-3, 100e-3}) {
    for (const size_t costly : {0, 5}) {
      auto schedules = fitted(20e-6, 200e-6, 8);
      schedules[costly].cost_s = cost_s;
      const double allowance = driver_allowance(8) / 8;
      EXPECT_LE(fit_budget(schedules, allowance), allowance);
      schedules.erase(schedules.begin() + static_cast<std::ptrdiff_t>(costly));
      for (const ProbeSchedule& other : schedules) EXPECT_EQ(other.interval_ms, other.wanted_ms);
    }
  }
}

TEST(Budget, GivesBackWhatTheLastStepFreed) {
  // The first is slowed for a start, but the second's step from 100 to 200 ms is room for both.
  std::vector<ProbeSchedule> schedules{{false, 1000, 6e-3, 0}, {true, 100, 2e-3, 0}};
  fit_budget(schedules, 0.02);
  EXPECT_EQ(schedules[0].interval_ms, 1000);
  EXPECT_EQ(schedules[1].interval_ms, 200);
}

TEST(RecentCost, IgnoresOneSlowCall) {
  RecentCost cost;
  cost.add(9);
  EXPECT_EQ(cost.seconds(), 0);
  for (int i = 0; i < 4; ++i) cost.add(0.001);
  EXPECT_EQ(cost.seconds(), 0.001);
}

}  // namespace
}  // namespace gputape::recorder
