// Telling work from spinning, and who is waited for.

#include "analysis/marks/straggler.hpp"
#include "support/made_findings.hpp"

namespace gputape::analysis {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// `paused` for the last 6 s of every 10, and else `working`.
MadeTape::Curve with_pauses(double working, double paused) {
  return [=](Millis time_ms) { return (time_ms + 9999) % 10'000 >= 4000 ? paused : working; };
}

double spun_s(MadeRun& run) {
  return run.summary().verdict.breakdown.value().spinning.value().time_s.total();
}

// GPU 0 pauses, and three more read 100% throughout.
void add_ranks_beside_a_saver(MadeRun& run, Metric gauge, double working, double meanwhile) {
  for (SourceId source = 1; source <= 4; ++source) {
    run.busy_gpu(source == 1 ? with_pauses(100, 0) : always(100));
    run.series(source, Metric::power_w, [](Millis) { return std::nullopt; });
    const double at_rest = gauge == Metric::power_w ? 120 : 0;
    run.series(source, gauge, with_pauses(working, source == 1 ? at_rest : meanwhile));
  }
}

TEST(Spinning, IsToldByAnyGaugeAndIsWasteThatIsBlamedOnTheGpuThatPauses) {
  for (const auto& [gauge, working, spinning] : {std::tuple{Metric::power_w, 550, 150},
                                                 {Metric::sm_active_pct, 80, 18},
                                                 {Metric::memory_busy_pct, 50, 0}}) {
    SCOPED_TRACE(info(gauge).name);
    MadeRun run(64);
    add_ranks_beside_a_saver(run, gauge, working, spinning);
    const Finding found = only_finding(run, "periodic_stall");
    EXPECT_THAT(found.waited_for.gpus, ElementsAre(0));
    EXPECT_THAT(found.message, HasSubstr("GPUs 1 to 3 spun meanwhile, waiting for GPU 0"));
    EXPECT_NEAR(spun_s(run), 3 * 36, 2);
    const ByPhase time_s = run.summary().verdict.breakdown->time_s;
    EXPECT_NEAR(time_s.wasted().value(), 4 * 36, 2);
    EXPECT_NEAR(time_s.total(), 4 * 64, 1e-6);
  }
}

TEST(Spinning, IsNotWorkThatGoesOnWhileAPeerPauses) {
  MadeRun run(64);
  add_ranks_beside_a_saver(run, Metric::power_w, 550, 500);
  EXPECT_EQ(spun_s(run), 0);
}

TEST(Spinning, IsNotLightWorkThatKeepsTheMemoryBusy) {
  MadeRun run(64);
  run.busy_gpu(during(3, 64, 100));
  run.series(1, Metric::power_w, with_pauses(550, 190));
  run.series(1, Metric::memory_busy_pct, with_pauses(50, 35));
  EXPECT_EQ(spun_s(run), 0);
  EXPECT_THAT(run.kinds(), IsEmpty());
}

TEST(Spinning, WithNoPeerIsPowerThatIsTooLowEvenForLightWork) {
  for (const double low_w : {150, 260}) {
    MadeRun run(64);
    run.busy_gpu(always(100));
    run.series(1, Metric::power_w, with_pauses(550, low_w));
    if (low_w == 260) {
      EXPECT_NEAR(run.summary().verdict.breakdown->time_s.wasted().value(), 0, 1e-6);
      continue;
    }
    EXPECT_NEAR(spun_s(run), 36, 2);
    EXPECT_THAT(only_finding(run, "periodic_stall").message, HasSubstr("was not recorded"));
  }
}

TEST(Spinning, IsToldBesideAPeerThatWorksOnMoreLightly) {
  MadeRun run(64);
  for (SourceId source = 1; source <= 3; ++source) {
    run.busy_gpu(always(100));
    run.series(source, Metric::power_w, with_pauses(550, source == 1 ? 400 : 190));
  }
  const Finding found = only_finding(run, "periodic_stall");
  EXPECT_THAT(found.waited_for.gpus, ElementsAre(0));
  EXPECT_THAT(found.advice, HasSubstr("evaluation on one rank"));
}

TEST(Spinning, IsUnknownAndNotZeroWithUtilizationAlone) {
  MadeRun run(60);
  run.constant(run.gpu("A").source, Metric::utilization_pct, 100);
  const Verdict verdict = run.summary().verdict;
  EXPECT_FALSE(verdict.breakdown->spinning);
  EXPECT_NEAR(verdict.breakdown->doubtful_s, 60, 1);
  EXPECT_THAT(verdict.unchecked, testing::Contains(testing::Field(&Unchecked::kind, "hang")));
}

TEST(Straggler, ThatIsSlowInBackwardIsTheOneThatDoesNotSpin) {
  MadeRun run(60);
  for (const int rank : {0, 1, 2, 3}) {
    const SourceId source = run.busy_gpu(during(3, 60, 100)).source;
    run.series(source, Metric::power_w, during(3, 60, rank == 2 ? 600 : 375, 120));
    run.steps({3000, 60'000}, 1, 299, rank);
    run.holders(source, {{static_cast<std::uint32_t>(100 + rank), 50'000, true, "python"}});
  }
  const Finding found = only_finding(run, "straggler");
  EXPECT_THAT(found.waited_for.gpus, ElementsAre(2));
  EXPECT_THAT(found.waited_for.ranks, ElementsAre(2));
  EXPECT_NEAR(number(found, "lost_pct"), 47, 3);
}

TEST(Straggler, IsNoRankThatWaitsWhileEveryGpuWorksOn) {
  MadeRun run(60);
  for (const int rank : {0, 1, 2}) {
    run.busy_gpu(always(100));
    run.steps({0, 60'000}, rank == 2 ? 82 : 2, rank == 2 ? 118 : 198, rank);
  }
  EXPECT_THAT(run.kinds(), IsEmpty());
}

TEST(Straggler, ThatPausesAfterItsStepIsNotTakenForRanksInTurn) {
  MadeRun run(60);
  const auto in_pauses = [](double working, double paused) {
    return [=](Millis time_ms) { return (time_ms + 5999) % 6000 >= 3000 ? paused : working; };
  };
  for (const int rank : {0, 1, 2}) {
    const SourceId source = run.busy_gpu(in_pauses(100, rank == 1 ? 0 : 100)).source;
    run.series(source, Metric::power_w, in_pauses(550, rank == 1 ? 120 : 150));
    run.holders(source, {{static_cast<std::uint32_t>(100 + rank), 50'000, true, "python"}});
    // The others feel its pause only in their next step.
    const Millis own_ms = rank == 1 ? 0 : 200;
    for (Millis from_ms = 0; from_ms < 54'000; from_ms += 6000) {
      run.steps({from_ms + own_ms, from_ms + own_ms + 2800}, 0, 200, rank);
      run.steps({from_ms + own_ms + 2800, from_ms + own_ms + 6000}, 0, 3200, rank);
    }
  }
  const Finding found = only_finding(run, "straggler");
  EXPECT_THAT(found.message, HasSubstr("waiting for rank 1 (GPU 1), which idled"));
  EXPECT_THAT(found.message, HasSubstr("typically of 3.0 s"));
}

TEST(LateRanks, WithoutMarksShowInHowManyPowerReadingsAreLow) {
  for (const bool are_in_turn : {true, false}) {
    MadeRun run(70);
    for (SourceId source = 1; source <= 4; ++source) {
      run.busy_gpu(always(86));
      run.series(source, Metric::power_w, [=](Millis time_ms) {
        const Millis reading = time_ms / 100 % 7;
        return reading == 0 ? 120 : reading > 3 ? 590 : are_in_turn ? 150 : 300;
      });
    }
    if (are_in_turn) {
      EXPECT_NEAR(number(only_finding(run, "gpu_waiting"), "speedup_at_most"), 2.3, 0.1);
    } else {
      EXPECT_EQ(spun_s(run), 0);
    }
  }
}

TEST(LateRanks, InTurnLoseTheLongestWaitOfEachStep) {
  MadeRun run(70);
  for (const int rank : {0, 1, 2, 3}) {
    // Each idles for 200 ms of one step in four, and spins as long in the others.
    const SourceId source = run.busy_gpu(always(86)).source;
    run.constant(source, Metric::power_w, 340);
    for (Millis step = 0; step < 200; ++step) {
      const Millis wait_ms = step % 4 == rank ? 200 : 0;
      run.steps({350 * step, 350 * (step + 1)}, wait_ms, 350 - wait_ms, rank);
    }
  }
  const Finding found = only_finding(run, "input_bound");
  EXPECT_NEAR(number(found, "speedup_at_most"), 350.0 / 150, 0.02);
  EXPECT_THAT(found.waited_for.ranks, ElementsAre(0, 1, 2, 3));
}

TEST(Hang, IsBlamedOnTheGpuThatNeverJoined) {
  MadeRun run(120);
  run.job.exit_code = 1;
  for (SourceId source = 1; source <= 3; ++source) {
    run.busy_gpu(source == 2 ? during(0, 60, 100) : always(100));
    run.series(source, Metric::power_w, during(60, 120, source == 2 ? 120 : 150, 600));
  }
  EXPECT_THAT(only_finding(run, "hang").waited_for.gpus, ElementsAre(1));
  EXPECT_THAT(run.summary().verdict.post_mortem->at_fault.gpus, ElementsAre(1));
}

TEST(Hang, WithoutPowerIsACardThatCoolsAtFullUtilization) {
  for (const double later_c : {64, 77}) {
    MadeRun run(900);
    const SourceId source = run.gpu("A").source;
    run.series(source, Metric::utilization_pct, during(-1, 300, 95, 100));
    run.series(source, Metric::temperature_c, during(-1, 310, 78, later_c));
    if (later_c == 77) {
      EXPECT_THAT(run.kinds(), IsEmpty());
    } else {
      EXPECT_NEAR(number(only_finding(run, "hang"), "cooled_c"), 14, 0.5);
    }
  }
}

}  // namespace
}  // namespace gputape::analysis
