#include "recorder/sampling/energy_counter.hpp"

#include <gtest/gtest.h>

namespace gputape::recorder {
namespace {

TEST(EnergyCounter, SkipsAGlitchInEitherDirection) {
  for (const double glitch_j : {200.0, 9e9}) {
    EnergyCounter counter;
    EXPECT_EQ(counter.take(22e6, 0, 100).total_j, 0);
    EXPECT_EQ(counter.take(glitch_j, 5000, 100).total_j, std::nullopt);
    const auto step = counter.take(22e6 + 1000, 10'000, 100);
    EXPECT_EQ(step.total_j, 1000);
    EXPECT_FALSE(step.was_reset);
  }
}

TEST(EnergyCounter, BridgesAResetWithPower) {
  EnergyCounter counter;
  counter.take(22e6, 0, 100);
  counter.take(22e6 + 100, 1000, 100);
  EXPECT_EQ(counter.take(30, 2000, 100).total_j, std::nullopt);
  const auto step = counter.take(130, 3000, 100);
  EXPECT_TRUE(step.was_reset);
  EXPECT_EQ(step.total_j, 300);
}

TEST(EnergyCounter, NeverCountsTheJumpBackFromALongGlitch) {
  EnergyCounter counter;
  double total_j = 0;
  Millis time_ms = 0;
  for (const double counter_j : {22e6, 200.0, 200.0, 22e6 + 300, 22e6 + 400}) {
    total_j = counter.take(counter_j, time_ms += 1000, 100).total_j.value_or(total_j);
  }
  EXPECT_EQ(total_j, 300);
}

}  // namespace
}  // namespace gputape::recorder
