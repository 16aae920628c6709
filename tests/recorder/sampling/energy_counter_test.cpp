#include "recorder/sampling/energy_counter.hpp"

#include <gtest/gtest.h>

#include <functional>

namespace gputape::recorder {
namespace {

// Of 60 s on a GPU with a limit of 700 W, whose power is read every 100 ms.
struct CountedRun {
  CountedRun(Millis interval_ms, double read_w, const std::function<double(double)>& counter_j) {
    EnergyCounter counter;
    for (Millis time_ms = 0; time_ms <= 60'000; time_ms += 100) {
      counter.take_power(read_w, time_ms);
      if (time_ms % interval_ms != 0) continue;
      const auto step = counter.take(22e6 + counter_j(to_seconds(time_ms)), time_ms, 700);
      EXPECT_GE(step.total_j.value_or(total_j), total_j) << time_ms;
      total_j = step.total_j.value_or(total_j);
      resets += step.was_reset ? 1 : 0;
      sticks += step.has_stuck ? 1 : 0;
    }
  }

  double total_j = 0;
  int resets = 0;
  int sticks = 0;
};

class EnergyCounterAtInterval : public testing::TestWithParam<Millis> {};
INSTANTIATE_TEST_SUITE_P(Budgets, EnergyCounterAtInterval, testing::Values(100, 1000, 10'000));

TEST_P(EnergyCounterAtInterval, SkipsAGlitchInEitherDirection) {
  for (const double glitch_j : {-21e6, 8000.0, 9e9}) {
    const CountedRun run(GetParam(), 70, [&](double time_s) {
      return 70 * time_s + (time_s >= 20 && time_s < 20.12 ? glitch_j : 0);
    });
    EXPECT_NEAR(run.total_j, 4200, 0.1) << glitch_j;
    EXPECT_EQ(run.resets, 0) << glitch_j;
  }
}

TEST_P(EnergyCounterAtInterval, BridgesAResetWithPower) {
  const CountedRun run(GetParam(), 100,
                       [](double time_s) { return 100 * time_s - (time_s > 15 ? 22e6 : 0); });
  EXPECT_NEAR(run.total_j, 6000, 0.1);
  EXPECT_EQ(run.resets, 1);
}

TEST_P(EnergyCounterAtInterval, NeverCountsTheJumpBackFromALongGlitch) {
  const CountedRun run(GetParam(), 100, [](double time_s) {
    return 100 * time_s - (time_s > 5 && time_s < 25 ? 22e6 : 0);
  });
  EXPECT_NEAR(run.total_j, 6000, 0.1);
}

TEST_P(EnergyCounterAtInterval, GoesByPowerWhileItIsStuck) {
  const std::vector<std::function<double(double)>> counters{
      [](double time_s) { return 630 * std::min(time_s, 2.0); },
      [](double time_s) { return 630 * (time_s < 45 ? std::min(time_s, 2.0) : time_s); },
      [](double time_s) { return 630 * (time_s < 45 ? std::min(time_s, 2.0) : time_s - 43); }};
  for (const auto& counter_j : counters) {
    const CountedRun run(GetParam(), 630, counter_j);
    EXPECT_NEAR(run.total_j, 630 * 60, 0.1);
    EXPECT_EQ(run.sticks, 1);
  }
}

TEST_P(EnergyCounterAtInterval, IsKeptBesideReadingsThatFallInStepWithTheJob) {
  for (const double read_w : {70.0, 630.0}) {
    const CountedRun run(GetParam(), read_w, [](double time_s) { return 490 * time_s; });
    EXPECT_NEAR(run.total_j, 490 * 60, 0.1) << read_w;
    EXPECT_EQ(run.resets + run.sticks, 0) << read_w;
  }
}

TEST_P(EnergyCounterAtInterval, MayBeLateAndCatchUp) {
  const CountedRun run(GetParam(), 600, [](double time_s) {
    return 590 * (time_s > 18 && time_s <= 20 ? 18 : time_s);
  });
  EXPECT_NEAR(run.total_j, 590 * 60, 0.1);
  EXPECT_EQ(run.resets + run.sticks, 0);
}

TEST(EnergyCounter, ThatNeverMovedIsNotMadeUp) {
  EXPECT_EQ(CountedRun(100, 100, [](double /*time_s*/) { return 0; }).total_j, 0);
}

TEST(EnergyCounter, IsBelievedAtOnceAfterAGapInAllReadings) {
  EnergyCounter counter;
  counter.take_power(70, 0);
  counter.take(22e6, 0, 700);
  counter.take_power(70, 30'000);
  EXPECT_EQ(counter.take(22e6 + 18'000, 30'000, 700).total_j, 18'000);
}

}  // namespace
}  // namespace gputape::recorder
