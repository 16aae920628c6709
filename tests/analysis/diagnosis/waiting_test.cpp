// Idleness: its size and pattern always, and its cause only where the tape shows one.

#include "support/made_findings.hpp"

namespace gputape::analysis {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// Work of 3 s after each of the pauses.
MadeTape::Curve after_pauses(const std::vector<Millis>& pauses_s) {
  return [pauses_s](Millis time_ms) {
    Millis at_ms = 0;
    for (const Millis pause_s : pauses_s) {
      at_ms += 1000 * pause_s + 3000;
      if (time_ms <= at_ms) return time_ms <= at_ms - 3000 ? 0 : 100;
    }
    return 100;
  };
}

TEST(InputBound, FortyMillisecondsBeforeEachStepOf120AreAQuarter) {
  for (const bool is_marked : {false, true}) {
    MadeRun run(64);
    run.busy_gpu(during(2, 62, 75));
    if (is_marked) run.steps({2000, 62'000}, 40, 120);
    const Finding found = only_finding(run, is_marked ? "input_bound" : "gpu_waiting");
    EXPECT_NEAR(number(found, "waiting_pct"), 25, 0.2);
    EXPECT_NEAR(number(found, "speedup_at_most"), 4.0 / 3, 0.01);
    EXPECT_NEAR(found.at_stake_gpu_s.value(), 15, 0.2);
  }
}

TEST(InputBound, NeedsAnIdleGpuAndNotOnlyAWaitingHost) {
  MadeRun run(60);
  run.busy_gpu(always(99));
  run.steps({0, 60'000}, 100, 20);
  EXPECT_THAT(run.kinds(), IsEmpty());
}

TEST(InputBound, NeedsTheGpuToIdleInTheWaitsAndNotBetweenThem) {
  for (const bool syncs_in_wait : {false, true}) {
    MadeRun run(60);
    run.busy_gpu(always(50)).power_reading = "instant";
    run.series(1, Metric::power_w, [=](Millis time_ms) {
      return ((time_ms + 999) % 1000 < 500) == syncs_in_wait ? 600 : 120;
    });
    run.steps({0, 60'000}, 500, 500);
    EXPECT_THAT(run.kinds(), ElementsAre(syncs_in_wait ? "host_bound" : "input_bound"));
  }
}

TEST(InputBound, IsNotIdlenessInsideSteps) {
  MadeRun run(60);
  run.busy_gpu(always(50));
  run.steps({0, 60'000}, 1, 99);
  EXPECT_NEAR(number(only_finding(run, "host_bound"), "waiting_pct"), 49, 0.5);
}

void mark_steps_without_waits(MadeRun& run, Millis step_ms, int rank) {
  for (Millis at_ms = 0; at_ms < 60'000; at_ms += 200) {
    run.mark(at_ms, client::MarkKind::step_begin, "", rank);
    run.mark(at_ms + step_ms, client::MarkKind::step_end, "", rank);
  }
}

TEST(InputBound, IsNeitherFoundNorRuledOutWhereWaitsAreNotMarked) {
  MadeRun run(60);
  run.busy_gpu(always(50));
  mark_steps_without_waits(run, 199, 0);
  EXPECT_THAT(only_finding(run, "gpu_waiting").advice, HasSubstr("wait for data is not"));
  for (const char* kind : {"input_bound", "host_bound"}) {
    EXPECT_THAT(run.summary().verdict.unchecked,
                testing::Contains(testing::Field(&Unchecked::kind, kind)));
  }
}

TEST(InputBound, IsNotRuledOutForAStragglerWhoseWaitsAreNotMarked) {
  MadeRun run(60);
  run.busy_gpu(always(99));
  mark_steps_without_waits(run, 100, 0);
  mark_steps_without_waits(run, 199, 1);
  EXPECT_THAT(only_finding(run, "straggler").advice, HasSubstr("wait for data is not marked"));
}

TEST(InputBound, IsNotTheBlurredEdgesOfStallsBesideWaitsThatTheQueueHides) {
  MadeRun run(120);
  run.busy_gpu([](Millis time_ms) {
    const Millis at_ms = (time_ms - 1) % 15'000;
    return at_ms >= 9000 ? 0 : at_ms < 1000 || at_ms >= 8000 ? 40 : 98;
  });
  for (Millis from_ms = 0; from_ms < 120'000; from_ms += 15'000)
    run.steps({from_ms, from_ms + 9000}, 40, 60);
  EXPECT_THAT(run.kinds(), ElementsAre("periodic_stall"));
}

TEST(InputBound, SaysWhatIsShort) {
  for (const auto& [cores, denied, disk_mib_per_s, shortage] : {std::tuple{7.8, 0.0, 0, "cpu"},
                                                                {1.0, 0, 0, "workers"},
                                                                {0.5, 0, 0, "workers"},
                                                                {0.3, 0, 200, "storage"},
                                                                {0.1, 0, 0, "latency"},
                                                                {0.1, 0.8, 0, "cpu"}}) {
    MadeRun run(60);
    run.job.cpus = 8;
    run.busy_gpu(always(50));
    run.steps({0, 60'000}, 50, 50);
    run.host_rate(Metric::job_cpu_s, cores);
    run.host_rate(Metric::job_cpu_wait_s, denied);
    run.host_rate(Metric::job_disk_read_mib, disk_mib_per_s);
    EXPECT_EQ(word(only_finding(run, "input_bound"), "shortage"), shortage);
  }
}

TEST(InputBound, BlamesNoNetworkWhereItCannotSeeTheWaitForACore) {
  MadeRun run(60);
  run.busy_gpu(always(50));
  run.steps({0, 60'000}, 50, 50);
  run.host_rate(Metric::job_cpu_s, 0.1);
  EXPECT_THAT(only_finding(run, "input_bound").advice, Not(HasSubstr("network")));
}

TEST(GpuWaiting, SaysWhatTheHostDidAndNamesNoCause) {
  MadeRun run(60);
  run.busy_gpu(always(60));
  run.host_rate(Metric::job_cpu_s, 1);
  const Finding found = only_finding(run, "gpu_waiting");
  EXPECT_EQ(std::pair(found.severity, word(found, "pattern")),
            std::pair(Severity::trouble, std::string("steady")));
  EXPECT_THAT(found.message, HasSubstr("kept 1.0 cores busy"));
  EXPECT_THAT(found.advice, Not(HasSubstr("workers")));
  EXPECT_THAT(run.summary().verdict.unchecked,
              testing::Contains(testing::Field(&Unchecked::kind, "input_bound")));
}

TEST(GpuWaiting, HasNothingAtStakeOnAGpuOnceItIsLost) {
  MadeRun run(100);
  run.busy_gpu(always(50));
  run.busy_gpu(during(0, 60, 50, std::nullopt));
  EXPECT_NEAR(only_finding(run, "gpu_waiting").at_stake_gpu_s.value(), 80, 0.5);
}

TEST(GpuWaiting, TakesInPausesThatAreNotAlike) {
  MadeRun run(200);
  run.busy_gpu(after_pauses({0, 10, 55, 21, 38, 6, 49}));
  const Finding found = only_finding(run, "gpu_waiting");
  EXPECT_EQ(word(found, "pattern"), "pauses");
  EXPECT_EQ(number(found, "pauses"), 6);
  EXPECT_NEAR(number(found, "longest_pause_s"), 55, 0.2);
  EXPECT_NEAR(number(found, "waiting_pct"), 89.5, 0.5);
}

TEST(GpuWaiting, BesideAStallIsAShareOfAllTheTime) {
  for (const double between_pct : {40, 70}) {
    MadeRun run(130);
    run.busy_gpu([=](Millis time_ms) { return (time_ms - 1) % 20'000 < 10'000 ? between_pct : 0; });
    const auto findings = run.summary().verdict.findings;
    ASSERT_EQ(findings.size(), between_pct == 40 ? 2 : 1);
    if (between_pct == 70) continue;
    EXPECT_THAT(findings[1].message, HasSubstr("a further 32% of the time"));
  }
}

TEST(GpuWaiting, TakesInOneLongPause) {
  MadeRun run(300);
  run.busy_gpu(during(60, 240, 0, 100));
  const Finding found = only_finding(run, "gpu_waiting");
  EXPECT_EQ(word(found, "pattern"), "long_pause");
  EXPECT_NEAR(found.at_stake_gpu_s.value(), 180, 0.5);
}

TEST(GpuWaiting, OfGpusThatTakeTurnsIsAHintAndNoImbalance) {
  MadeRun run(60);
  for (const Millis turn : {0, 1, 2})
    run.busy_gpu([=](Millis time_ms) { return time_ms / 300 % 3 == turn ? 100 : 0; });
  const Finding found = only_finding(run, "gpu_waiting");
  EXPECT_EQ(std::pair(found.severity, word(found, "pattern")),
            std::pair(Severity::hint, std::string("turns")));
}

}  // namespace
}  // namespace gputape::analysis
