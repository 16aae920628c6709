// The numbers in findings. Whether the rules fire on varied runs is scored by bench/findings.py.

#include "analysis/marks/straggler.hpp"
#include "model/sensors/clock_reasons.hpp"
#include "support/made_findings.hpp"

namespace gputape::analysis {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(Findings, NoneForAHealthyOrAVeryShortRun) {
  MadeRun healthy(120);
  healthy.busy_gpu(during(5, 118, 96));
  EXPECT_THAT(healthy.kinds(), IsEmpty());
  MadeRun brief(9);
  brief.busy_gpu(always(30));
  EXPECT_THAT(brief.kinds(), IsEmpty());
}

TEST(Findings, AreRankedByTheTimeAtStakeWithHintsLast) {
  for (const double startup_s : {30, 60}) {
    MadeRun run(100);
    run.busy_gpu(during(startup_s, 100, 40));
    run.memory(1, always(8000));
    std::vector<std::string> expected{"gpu_waiting", "slow_start", "memory_headroom"};
    if (startup_s == 60) std::swap(expected[0], expected[1]);
    EXPECT_EQ(run.kinds(), expected);
  }
}

TEST(MemoryHeadroom, IsNotClaimedOfAGpuThatWentUnread) {
  for (const double read_s : {100, 85}) {
    MadeRun run(100);
    const SourceId source = run.gpu("A").source;
    run.series(source, Metric::utilization_pct, during(-1, read_s, 100, std::nullopt));
    run.constant(source, Metric::memory_total_mib, 80'000);
    run.memory(source, during(-1, read_s, 8000, std::nullopt));
    EXPECT_EQ(run.kinds() == std::vector<std::string>{"memory_headroom"}, read_s == 100);
    EXPECT_NEAR(run.summary().gpus.at(0).coverage(Metric::memory_used_mib), read_s / 100, 0.01);
  }
}

TEST(Findings, DoNotRestOnAFrozenSensor) {
  for (const double stuck_pct : {0, 37}) {
    MadeRun run(120);
    run.busy_gpu(during(30, 110, 100));
    run.constant(1, Metric::utilization_pct, stuck_pct);
    const Summary summary = run.summary();
    EXPECT_THAT(run.kinds(), IsEmpty());
    EXPECT_EQ(summary.events.at(0).event.kind, "frozen_sensor");
    EXPECT_NEAR(summary.verdict.breakdown->time_s[Phase::unknown], 120, 0.5);
  }
}

TEST(Findings, DoNotRestOnAUtilizationThatIsBelowTheJobsOwn) {
  MadeRun run(120);
  run.busy_gpu(always(0));
  run.constant(1, Metric::job_utilization_pct, 90);
  EXPECT_THAT(run.kinds(), IsEmpty());
  EXPECT_EQ(run.summary().events.at(0).event.kind, "frozen_sensor");
}

TEST(Findings, DoNotRestOnMissingReadings) {
  MadeRun run(120);
  run.busy_gpu(during(60, 120, 100, std::nullopt));
  run.busy_gpu(during(90, 120, 100, std::nullopt));
  EXPECT_THAT(run.kinds(), IsEmpty());
}

TEST(PeriodicStall, HasItsPaceAndItsSpan) {
  MadeRun run(120);
  run.busy_gpu([](Millis time_ms) { return (time_ms - 1) % 25'000 >= 20'000 ? 0 : 100; });
  for (Millis time_ms = 20'000; time_ms < 120'000; time_ms += 25'000) {
    run.mark(time_ms, client::MarkKind::span_begin, "save");
    run.mark(time_ms + 5000, client::MarkKind::span_end);
  }
  const Finding found = only_finding(run, "periodic_stall");
  EXPECT_EQ(number(found, "count"), 4);
  EXPECT_NEAR(number(found, "stall_s"), 5, 0.1);
  EXPECT_NEAR(number(found, "period_s"), 25, 0.1);
  EXPECT_EQ(word(found, "span"), "save");
}

TEST(PeriodicStall, IsNoWaitForDataThoughACallbackMarksItAsOne) {
  MadeRun run(120);
  run.busy_gpu([](Millis time_ms) { return (time_ms - 1) % 25'000 >= 20'000 ? 3 : 100; });
  run.steps({0, 20'000}, 1, 99);
  for (Millis time_ms = 20'000; time_ms < 120'000; time_ms += 25'000) {
    run.steps({time_ms, time_ms + 5100}, 5001, 99);
    run.steps({time_ms + 5100, time_ms + 25'000}, 1, 99);
  }
  EXPECT_THAT(run.kinds(), ElementsAre("periodic_stall"));
}

TEST(PeriodicStall, MayHaveLittleWorkBetweenLongPauses) {
  MadeRun run(64);
  run.busy_gpu([](Millis time_ms) { return (time_ms - 1) % 8000 >= 6000 ? 100 : 0; });
  EXPECT_NEAR(number(only_finding(run, "periodic_stall"), "stall_s"), 6, 0.1);
}

TEST(GpuUnused, TakesInALongTail) {
  MadeRun run(100);
  run.busy_gpu(during(0, 40, 100));
  EXPECT_NEAR(only_finding(run, "gpu_unused").at_stake_gpu_s.value(), 60, 0.2);
}

TEST(Throttled, ByHeatFromStartToEndIsTroubleOfUnknownSize) {
  MadeRun run(20.05);
  run.busy_gpu(always(100));
  run.constant(1, Metric::thermal_throttled_pct, 100);
  run.constant(1, Metric::sm_clock_mhz, 1386);
  const Finding found = only_finding(run, "throttled");
  EXPECT_EQ(found.severity, Severity::trouble);
  EXPECT_EQ(found.at_stake_gpu_s, std::nullopt);
}

TEST(Throttled, GivesEachGpuItsOwnCause) {
  MadeRun run(20.05);
  for (const Metric cause : {Metric::power_throttled_pct, Metric::thermal_throttled_pct})
    run.constant(run.busy_gpu(always(100)).source, cause, 100);
  const std::string message = only_finding(run, "throttled").message;
  EXPECT_THAT(message, testing::StartsWith("Heat held down the clocks of GPU 1 for"));
  EXPECT_THAT(message, testing::EndsWith("On GPU 0 the cause was the power limit."));
}

TEST(SharedPower, IsNoEvidenceAboutAPartitionOrAnApu) {
  for (const bool is_apu : {false, true}) {
    MadeRun run(60);
    DeviceInfo& device = run.gpu("A");
    device.vendor = kAmd;
    device.power_includes_cpu = is_apu;
    if (!is_apu) device.mig_index = 1;
    // Others draw much while it rests, and little while it works.
    run.series(1, Metric::utilization_pct, during(30, 60, 100));
    run.series(1, Metric::power_w,
               [](Millis ms) { return (ms <= 30'000 ? 600 : 150) + ms % 300 / 100; });
    run.constant(1, Metric::power_limit_w, 700);
    const Summary summary = run.summary();
    EXPECT_THAT(summary.events, IsEmpty());
    EXPECT_THAT(summary.verdict.spins, IsEmpty());
    EXPECT_TRUE(summary.total.energy_j);
  }
}

TEST(Throttled, ByAHardwareSlowdownIsByPowerUnlessHeatIsNamed) {
  EXPECT_TRUE(is_among(0x8, kPowerThrottleReasons));
  EXPECT_FALSE(is_among(0x8 | 0x40, kPowerThrottleReasons));
  EXPECT_FALSE(is_among(0x8, kThermalThrottleReasons));
}

TEST(Hang, IsNotFlatPowerAtTheLevelOfWork) {
  MadeRun run(120);
  run.busy_gpu(during(3, 120, 100));
  run.series(1, Metric::power_w, during(3, 120, 600, 100));
  run.steps({3000, 60'000}, 1, 99);
  run.mark(60'000, client::MarkKind::wait_begin);
  EXPECT_THAT(run.kinds(), IsEmpty());
}

TEST(Imbalance, NamesTheGpuThatIsBehind) {
  MadeRun run(60);
  for (const double busy_pct : {100, 50, 95}) run.busy_gpu(always(busy_pct));
  const Finding found = only_finding(run, "imbalance");
  EXPECT_THAT(found.gpus, ElementsAre(1));
  EXPECT_NEAR(found.at_stake_gpu_s.value(), 30, 0.1);
}

TEST(Imbalance, IsNoGapInUtilizationThatPowerDenies) {
  MadeRun run(60);
  for (const double busy_pct : {100, 70})
    run.constant(run.busy_gpu(always(busy_pct)).source, Metric::power_w, 500);
  EXPECT_THAT(run.kinds(), IsEmpty());
}

TEST(Imbalance, GoesByThePowerThatTheEnergyCounterShows) {
  for (const double second_w : {490, 300}) {
    MadeRun run(60);
    for (const bool is_first : {true, false}) {
      const SourceId source = run.gpu(is_first ? "A" : "B").source;
      run.constant(source, Metric::utilization_pct, 90);
      // Readings in step with the job always catch the same part of a step.
      run.series(source, Metric::power_w,
                 [=](Millis ms) { return (is_first ? 620 : 350) + ms % 200 / 10; });
      run.series(source, Metric::energy_j,
                 [=](Millis ms) { return (is_first ? 490 : second_w) * to_seconds(ms); });
    }
    if (second_w == 490) {
      EXPECT_THAT(run.kinds(), IsEmpty());
    } else {
      const Finding found = only_finding(run, "imbalance");
      EXPECT_NEAR(number(found, "lowest"), 300, 1);
      EXPECT_NEAR(number(found, "highest"), 490, 1);
    }
  }
}

TEST(Imbalance, IsNoGapThatChanceCouldMake) {
  MadeRun run(24);
  for (const Millis period_s : {8, 3}) {
    run.series(run.gpu(period_s == 8 ? "A" : "B").source, Metric::utilization_pct,
               [=](Millis time_ms) { return (time_ms + 999) / 1000 % period_s == 2 ? 10 : 95; });
  }
  EXPECT_THAT(run.kinds(), testing::Not(testing::Contains("imbalance")));
}

TEST(Straggler, IsTheRankThatWaitsForDataAndNotThoseWhoseStepsItMakesLong) {
  MadeRun run(60);
  for (const int rank : {0, 1, 2}) {
    run.busy_gpu(always(rank == 2 ? 60 : 100));
    run.steps({0, 60'000}, rank == 2 ? 82 : 2, rank == 2 ? 118 : 198, rank);
  }
  const Finding found = only_finding(run, "straggler");
  EXPECT_EQ(number(found, "rank"), 2);
  EXPECT_NEAR(number(found, "lost_pct"), 40, 0.1);
}

TEST(SharedGpu, OfUnknownWorkIsAHintUnlessTheGpuRestedWithTheOthersOnIt) {
  for (const double at_first_pct : {0, 60}) {
    MadeRun run(60);
    run.busy_gpu(during(0, 4, at_first_pct, 100));
    run.constant(1, Metric::other_processes, 1);
    if (at_first_pct == 0) {
      EXPECT_THAT(run.kinds(), IsEmpty());
    } else {
      EXPECT_EQ(only_finding(run, "shared_gpu").severity, Severity::hint);
    }
  }
}

TEST(Throttled, GivesTheClockLostAndPassesOverASmallLoss) {
  for (const double held_mhz : {1400, 1950}) {
    MadeRun run(100);
    run.busy_gpu(always(100)).default_power_limit_w = 900;
    run.series(1, Metric::power_throttled_pct, during(20, 100, 100));
    run.series(1, Metric::sm_clock_mhz, during(20, 100, held_mhz, 2000));
    if (held_mhz == 1950) {
      EXPECT_THAT(run.kinds(), IsEmpty());
      continue;
    }
    const Finding found = only_finding(run, "throttled");
    EXPECT_EQ(word(found, "cause"), "power");
    EXPECT_NEAR(number(found, "clock_lost_pct"), 30, 0.1);
    EXPECT_NEAR(found.at_stake_gpu_s.value(), 24, 0.2);
  }
}

TEST(Throttled, AtTheDefaultPowerLimitIsAHintWithNothingAtStake) {
  MadeRun run(100);
  run.busy_gpu(always(100)).default_power_limit_w = 700;
  run.series(1, Metric::power_throttled_pct, during(20, 100, 100));
  run.series(1, Metric::sm_clock_mhz, during(20, 100, 1400, 2000));
  const Finding found = only_finding(run, "throttled");
  EXPECT_EQ(found.severity, Severity::hint);
  EXPECT_EQ(found.at_stake_gpu_s, std::nullopt);
}

TEST(Throttled, WithoutReasonsIsPowerOnItsLimitAtALowClock) {
  for (const double drawn_w : {698, 500}) {
    MadeRun run(100);
    run.busy_gpu(always(100));
    run.series(1, Metric::power_w, during(5, 100, drawn_w, 450));
    run.series(1, Metric::sm_clock_mhz, during(5, 100, 1100, 2000));
    if (drawn_w == 500) {
      EXPECT_THAT(run.kinds(), IsEmpty());
    } else {
      EXPECT_NEAR(number(only_finding(run, "throttled"), "clock_lost_pct"), 45, 0.1);
    }
  }
}

TEST(Throttled, WithoutReasonsIsHeatIfAHotCardsClockAndPowerFall) {
  for (const double heat_c : {91, 70}) {
    MadeRun run(100);
    run.busy_gpu(always(100));
    run.constant(1, Metric::temperature_c, heat_c);
    run.series(1, Metric::power_w, during(30, 100, 380, 550));
    run.series(1, Metric::sm_clock_mhz, during(30, 100, 1000, 1900));
    if (heat_c == 70) {
      EXPECT_THAT(run.kinds(), IsEmpty());
    } else {
      EXPECT_EQ(word(only_finding(run, "throttled"), "cause"), "heat");
    }
  }
}

TEST(StrayContext, IsOfRanksThatWorkOnAnotherGpu) {
  MadeRun run(60);
  for (int rank = 0; rank < 3; ++rank) run.busy_gpu(always(100));
  run.holders(1, {{100, 50'000, true, ""}, {101, 520, true, ""}, {102, 520, true, ""}});
  run.holders(2, {{101, 50'000, true, ""}});
  run.holders(3, {{102, 50'000, true, ""}});
  const Finding found = only_finding(run, "stray_context");
  EXPECT_THAT(found.gpus, ElementsAre(0));
  EXPECT_EQ(std::pair(number(found, "count"), number(found, "memory_mib")), std::pair(2.0, 1040.0));
}

TEST(MemoryGrowth, ThatFillsTheGpuInMinutesRanksFirst) {
  MadeRun run(100);
  run.busy_gpu(always(40));
  run.memory(1, [](Millis time_ms) { return 40'000 + 100 * to_seconds(time_ms); });
  EXPECT_THAT(run.kinds(), ElementsAre("memory_growth", "gpu_waiting"));
}

TEST(MemoryGrowth, IsFoundAfterTheGpuHasFilled) {
  MadeRun run(300);
  run.busy_gpu(always(100));
  run.memory(1, [](Millis time_ms) { return std::min<Millis>(40'000 + time_ms * 2 / 3, 79'500); });
  EXPECT_NEAR(number(only_finding(run, "memory_growth"), "growth_mib_per_min"), 40'000, 1000);
}

TEST(MemoryGrowth, SaysWhenTheGpuIsFull) {
  MadeRun run(100);
  run.busy_gpu(always(100));
  run.memory(1, [](Millis time_ms) { return 40'000 + 100 * to_seconds(time_ms); });
  const Finding found = only_finding(run, "memory_growth");
  EXPECT_NEAR(number(found, "growth_mib_per_min"), 6000, 30);
  EXPECT_NEAR(number(found, "full_in_s"), 300, 3);
}

// Memory that gains those amounts at those seconds.
MadeTape::Curve jumps(const std::map<int, double>& mib_by_s) {
  return [=](Millis time_ms) {
    double held_mib = 40'000;
    for (const auto& [at_s, mib] : mib_by_s) held_mib += to_seconds(time_ms) >= at_s ? mib : 0;
    return held_mib;
  };
}

TEST(MemoryGrowth, MayComeInEqualJumpsAtAnEvenPace) {
  MadeRun run(100);
  run.busy_gpu(always(100));
  run.memory(1, jumps({{25, 512}, {55, 512}, {85, 512}}));
  const Finding found = only_finding(run, "memory_growth");
  EXPECT_NEAR(number(found, "growth_mib_per_min"), 1024, 10);
  EXPECT_EQ(number(found, "to_mib"), 41'536);
}

TEST(MemoryGrowth, IsNotJumpsThatDifferOrStopOrAreGivenBack) {
  for (const MadeTape::Curve& held_mib : {
           jumps({{25, 2048}, {55, 1024}, {85, 512}}),
           jumps({{25, 512}, {40, 512}, {85, 512}}),
           jumps({{20, 512}, {40, 512}, {60, 512}}),
           jumps({{25, 512}, {27, -512}, {55, 1024}, {57, -1024}, {85, 1536}, {87, -1536}}),
           jumps({{25, 20}, {55, 20}, {85, 20}}),
       }) {
    MadeRun run(100);
    run.busy_gpu(always(100));
    run.memory(1, held_mib);
    EXPECT_THAT(run.kinds(), IsEmpty());
  }
}

TEST(MemoryGrowth, IsNotAJumpOrACacheThatFillsOrANeighbour) {
  const auto filling = [](Millis time_ms) {
    return 60'000 - 2e4 * std::exp2(-to_seconds(time_ms) / 5);
  };
  for (const MadeTape::Curve& held_mib :
       {during(50, 100, 60'000, 40'000), MadeTape::Curve(filling)}) {
    MadeRun run(100);
    run.busy_gpu(always(100));
    run.memory(1, held_mib);
    EXPECT_THAT(run.kinds(), IsEmpty());
  }
  MadeRun run(100);
  run.busy_gpu(always(100));
  run.series(1, Metric::memory_used_mib, [](Millis time_ms) { return 50'000 + time_ms / 10; });
  EXPECT_THAT(run.kinds(), IsEmpty());
}

TEST(MemoryGrowth, IsNotTheLastToothOfASaw) {
  MadeRun run(100);
  run.busy_gpu(always(100));
  run.memory(1, [](Millis time_ms) { return 40'000 + (time_ms - 1) % 25'000 / 5; });
  EXPECT_THAT(run.kinds(), IsEmpty());
}

TEST(Hang, IsFullUtilizationAtLowFlatPower) {
  MadeRun run(120);
  run.job.exit_code = 1;
  run.busy_gpu(always(100));
  run.series(1, Metric::power_w, during(60, 120, 120, 600));
  const Finding found = only_finding(run, "hang");
  EXPECT_NEAR(number(found, "start_s"), 60, 2);
  EXPECT_NEAR(run.summary().verdict.breakdown->time_s[Phase::idle], 60, 2.5);
}

TEST(Hang, IsStepsThatStopUnlessTheGpuWorksOn) {
  for (const double later_pct : {0, 90}) {
    MadeRun run(120);
    run.busy_gpu(during(0, 60, 100, later_pct));
    run.steps({0, 60'000}, 1, 99);
    run.mark(60'000, client::MarkKind::wait_begin);
    if (later_pct > 0) {
      EXPECT_THAT(run.kinds(), IsEmpty());
    } else {
      EXPECT_EQ(number(only_finding(run, "hang"), "steps_before"), 600);
    }
  }
}

}  // namespace
}  // namespace gputape::analysis
