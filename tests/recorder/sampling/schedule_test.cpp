#include "recorder/sampling/fixture.hpp"

namespace gputape::recorder {
namespace {

using enum Metric;
using sources::Outcome;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(Sampling, FastProbesAreReadAtEveryTickAndSlowOnesEachSecond) {
  add_vendor("a", 1);
  start();
  run_for(5000);
  finish();
  EXPECT_EQ(count("a0", power_w, 0, 5000), 50);
  EXPECT_EQ(count("a0", temperature_c, 0, 5000), 5);
  EXPECT_EQ(series({1, power_w})[7].time_ms, 700);
  EXPECT_THAT(event_kinds(), IsEmpty());
}

TEST_F(Sampling, TheSamplerSleepsWhenATickFallsDueAfterTheJobsEnd) {
  add_vendor("a", 1);
  start();
  run_for(1000);
  stop_clock();
  clock.advance(250);
  const auto deadline = os::steady_now() + std::chrono::seconds(20);
  while (clock.sleeper_count() == 0) ASSERT_LT(os::steady_now(), deadline) << "it spins";
  finish();
  EXPECT_EQ(series({1, power_w}).back().time_ms, 1000);
}

TEST_F(Sampling, ACostlyProbeIsSlowedToTheBudgetAndACheapOneIsNot) {
  FakeDevice& gpu = *add_vendor("a", 1).gpus[0];
  gpu.cost_ms[FakeDevice::power] = 20;
  start();
  run_for(30'000);
  finish();
  // 2% of 20 s is 20 such calls.
  EXPECT_THAT(count("a0", power_w, 10'000, 30'000),
              testing::AllOf(testing::Ge(10), testing::Le(20)));
  EXPECT_EQ(count("a0", memory_used_mib, 10'000, 30'000), 200);
}

TEST_F(Sampling, AnIntervalThatWasAskedForIsKeptWhateverItCosts) {
  add_vendor("a", 1).gpus[0]->cost_ms[FakeDevice::power] = 20;
  request.interval_ms = 100;
  start();
  run_for(5000);
  finish();
  EXPECT_EQ(count("a0", power_w, 0, 5000), 50);
}

TEST_F(Sampling, WhatIsUnsupportedIsAskedOnceAMinuteAndHasItsReason) {
  FakeDevice& gpu = *add_vendor("a", 1).gpus[0];
  gpu.outcomes[FakeDevice::power] = Outcome::unsupported;
  start();
  run_for(61'000);
  finish();
  EXPECT_EQ(gpu.calls[FakeDevice::power], 2);
  EXPECT_THAT(series({1, power_w}), IsEmpty());
  EXPECT_EQ(device("a0").missing[power_w], "it says no");
}

TEST_F(Sampling, ErrorsThatPassLeaveAGapAndOneWarning) {
  FakeDevice& gpu = *add_vendor("a", 1).gpus[0];
  start();
  run_for(1000);
  gpu.answer(Outcome::passing);
  run_for(3000);
  gpu.answer(Outcome::ok);
  run_for(1000);
  finish();
  EXPECT_EQ(count("a0", power_w, 1001, 4001), 0);
  EXPECT_EQ(count("a0", power_w, 4001, 5000), 9);
  EXPECT_THAT(warnings(),
              ElementsAre("GPU 0 lacks some readings, as driver calls failed: it says no"));
  EXPECT_EQ(facts().events.at(0).time_ms, 1100);
}

TEST_F(Sampling, AGpuThatSleepsLeavesAGapAndIsNoFault) {
  FakeDevice& gpu = *add_vendor("a", 1).gpus[0];
  start();
  gpu.answer(Outcome::asleep);
  run_for(3000);
  gpu.answer(Outcome::ok);
  run_for(1000);
  finish();
  EXPECT_EQ(count("a0", power_w, 1, 4000), 9);
  EXPECT_THAT(event_kinds(), IsEmpty());
}

TEST_F(Sampling, ALostGpuIsTriedEveryFiveSecondsUntilItAnswers) {
  FakeDevice& gpu = *add_vendor("a", 1).gpus[0];
  start();
  gpu.answer(Outcome::lost);
  run_for(11'000);
  EXPECT_EQ(gpu.calls[FakeDevice::power], 4);
  gpu.answer(Outcome::ok);
  run_for(5000);
  finish();
  EXPECT_THAT(event_kinds(), ElementsAre("gpu_lost", "recovered"));
  EXPECT_EQ(count("a0", power_w, 1, 16'000), 9);
}

TEST_F(Sampling, AGpuThatCannotBeOpenedIsRecordedFromWhenItCan) {
  FakeVendor& vendor = add_vendor("a", 1);
  vendor.can_open = false;
  start();
  run_for(2000);
  vendor.can_open = true;
  run_for(4000);
  finish();
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("cannot be opened: it is off the bus")));
  EXPECT_EQ(count("a0", power_w, 0, 6000), 9);
}

}  // namespace
}  // namespace gputape::recorder
