#include "recorder/stacks/gpu_use.hpp"

#include <gtest/gtest.h>

namespace gputape::recorder {
namespace {

bool waits_at(std::initializer_list<std::pair<Metric, double>> readings) {
  PerMetric<std::optional<double>> latest{};
  for (const auto& [metric, value] : readings) latest[metric] = value;
  return seems_to_wait(latest);
}

TEST(GpuUse, AGpuWaitsIfItIdlesIsPartlyBusyOrSpins) {
  constexpr Metric kBusy = Metric::utilization_pct;
  EXPECT_TRUE(waits_at({{kBusy, 0}}));
  EXPECT_TRUE(waits_at({{kBusy, 70}, {Metric::memory_busy_pct, 35}}));
  EXPECT_TRUE(waits_at({{kBusy, 100}, {Metric::memory_busy_pct, 0}}));
  EXPECT_TRUE(waits_at({{kBusy, 100}, {Metric::power_w, 150}, {Metric::power_limit_w, 700}}));
  EXPECT_TRUE(waits_at({{Metric::sm_active_pct, 0}}));

  EXPECT_FALSE(waits_at({{kBusy, 97}, {Metric::memory_busy_pct, 48}}));
  EXPECT_FALSE(waits_at({{kBusy, 100}, {Metric::power_w, 590}, {Metric::power_limit_w, 700}}));
}

TEST(GpuUse, WhatCannotBeToldIsNoReasonToHurry) {
  EXPECT_FALSE(waits_at({}));
  EXPECT_FALSE(waits_at({{Metric::utilization_pct, 100}, {Metric::power_w, 150}}));
}

}  // namespace
}  // namespace gputape::recorder
