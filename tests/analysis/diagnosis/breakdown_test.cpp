#include <gmock/gmock.h>

#include "analysis/summary/cost.hpp"
#include "support/made_run.hpp"

namespace gputape::analysis {
namespace {

// 10 s to start, 20 s at 75%, 10 s idle, 10 s unread, 20 s at 100% of which 10 s throttled, and a
// tail of 5 s.
void script_every_phase(MadeRun& run) {
  run.busy_gpu([](Millis time_ms) -> std::optional<double> {
    if (time_ms > 40'000 && time_ms < 50'000) return std::nullopt;
    if (time_ms > 10'000 && time_ms <= 30'000) return 75;
    return time_ms >= 50'000 && time_ms <= 70'000 ? 100 : 0;
  });
  run.series(1, Metric::thermal_throttled_pct, during(60, 70, 100));
}

TEST(Breakdown, GivesEachPhaseItsTime) {
  MadeRun run(75);
  script_every_phase(run);
  for (const bool through_rollups : {false, true}) {
    const ByPhase time_s = run.summary({}, through_rollups).verdict.breakdown.value().time_s;
    EXPECT_NEAR(time_s[Phase::startup], 10, 0.2);
    EXPECT_NEAR(time_s[Phase::working], 15 + 10, 0.2);
    EXPECT_NEAR(time_s[Phase::waiting], 5, 0.2);
    EXPECT_NEAR(time_s[Phase::idle], 10, 0.2);
    EXPECT_NEAR(time_s[Phase::unknown], 10, 0.2);
    EXPECT_NEAR(time_s[Phase::throttled], 10, 0.2);
    EXPECT_NEAR(time_s[Phase::tail], 5, 0.2);
    EXPECT_NEAR(time_s.wasted().value(), 30, 0.3);
  }
}

TEST(Breakdown, AddsUpToTheTimeAndEnergyOfAnyRange) {
  MadeRun run(75);
  script_every_phase(run);
  run.busy_gpu(during(20, 60, 40));
  for (const TimeRange range : {TimeRange{}, {0, 5000}, {12'345, 44'321}, {65'000, 75'000}}) {
    const Summary summary = run.summary(range);
    const Breakdown& breakdown = summary.verdict.breakdown.value();
    EXPECT_NEAR(breakdown.time_s.total(), 2 * to_seconds(summary.duration_ms), 1e-6);
    EXPECT_NEAR(breakdown.energy_j.value().total(), summary.total.energy_j.value(), 1e-6);
    for (const PhaseInfo& of : kPhases) EXPECT_GE(breakdown.time_s[of.phase], 0) << of.name;
  }
}

TEST(Breakdown, ChargesWaitsAtIdlePower) {
  MadeRun run(75);
  script_every_phase(run);
  const ByPhase energy_j = run.summary().verdict.breakdown.value().energy_j.value();
  EXPECT_NEAR(energy_j[Phase::startup], 10 * 100, 30);
  EXPECT_NEAR(energy_j[Phase::waiting], 5 * 100, 30);
  EXPECT_NEAR(energy_j[Phase::throttled], 10 * 600, 100);
}

TEST(Breakdown, TakesIdlePowerFromTheFirstReadingOfAJobThatStartsAtOnce) {
  MadeRun run(20);
  run.busy_gpu(during(0, 20, 80));
  for (const bool through_rollups : {false, true}) {
    const Summary summary = run.summary({}, through_rollups);
    EXPECT_NEAR(summary.verdict.breakdown->energy_j.value()[Phase::waiting], 4 * 100, 10);
  }
}

TEST(Breakdown, OfAPartOfTheWorkHasNoStartUpOrTail) {
  MadeRun run(75);
  script_every_phase(run);
  const ByPhase time_s = run.summary({15'000, 25'000}).verdict.breakdown.value().time_s;
  EXPECT_NEAR(time_s[Phase::working], 7.5, 0.05);
  EXPECT_NEAR(time_s[Phase::waiting], 2.5, 0.05);
}

TEST(Breakdown, WithoutUtilizationIsUnknownAndNotWaste) {
  MadeRun run(30);
  run.gpu("A");
  run.constant(1, Metric::power_w, 300);
  Summary summary = run.summary();
  EXPECT_NEAR(summary.verdict.breakdown.value().time_s[Phase::unknown], 30, 1e-9);
  EXPECT_THAT(summary.verdict.findings, testing::IsEmpty());
  const Cost cost = cost_of(summary, {3.6, 400}).value();
  EXPECT_NEAR(cost.price.value(), 0.03, 1e-9);
  EXPECT_NEAR(cost.co2_g.value(), 1, 1e-9);
  EXPECT_FALSE(cost.wasted_price || cost.wasted_co2_g);
}

TEST(Cost, CountsGpusThatWereGivenAndNotUsedAsWaste) {
  MadeRun run(100);
  run.job.environment["CUDA_VISIBLE_DEVICES"] = "0,1";
  run.busy_gpu(during(10, 100, 100)).cuda_index = 0;
  DeviceInfo& spare = run.busy_gpu(always(0));
  spare.cuda_index = 1;
  spare.used_by_job = run.busy_gpu(always(0)).used_by_job = false;
  const Cost cost = cost_of(run.summary(), {36, 3600}).value();
  EXPECT_EQ(cost.gpus, 2);
  EXPECT_NEAR(cost.price.value(), 2, 1e-6);
  EXPECT_NEAR(cost.wasted_price.value(), 1.1, 0.005);
  EXPECT_NEAR(cost.co2_g.value(), 1 + 54 + 10, 0.1);
  EXPECT_NEAR(cost.wasted_co2_g.value(), 1 + 10, 0.1);
}

}  // namespace
}  // namespace gputape::analysis
