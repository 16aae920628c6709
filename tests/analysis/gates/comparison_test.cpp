#include "analysis/gates/comparison.hpp"

#include <gmock/gmock.h>

#include <random>

#include "analysis/figures/figure.hpp"
#include "support/made_cluster.hpp"
#include "support/made_run.hpp"

namespace gputape::analysis {
namespace {

// Each 20 steps have a pace of their own, within 10% of the mean.
Summary jittery_run(double step_ms, unsigned seed) {
  MadeRun run(100);
  run.busy_gpu(always(95));
  std::mt19937 random(seed);
  Millis time_ms = 0;
  for (int stretch = 0; stretch < 30; ++stretch) {
    const Millis own_ms =
        std::llround(step_ms * (0.9 + static_cast<double>(random() % 201) / 1000));
    run.steps({time_ms, time_ms + 20 * own_ms}, 0, own_ms);
    time_ms += 20 * own_ms;
  }
  return run.summary();
}

Difference difference_in(std::string_view name, const Summary& a, const Summary& b) {
  for (const Difference& of : differences_between(a, b)) {
    if (of.name == name) return of;
  }
  throw std::out_of_range(std::string(name));
}

TEST(Comparison, TellsAChangeFromTheNoiseWithinRuns) {
  int false_changes = 0;
  for (unsigned seed = 0; seed < 20; ++seed) {
    const Summary before = jittery_run(100, seed);
    const auto differs_from = [&](double step_ms) {
      return difference_in("steps.duration_ms.mean", before, jittery_run(step_ms, 100 + seed))
          .exceeds_noise()
          .value();
    };
    false_changes += differs_from(100) ? 1 : 0;
    EXPECT_TRUE(differs_from(115)) << seed;
  }
  EXPECT_LE(false_changes, 1);
}

TEST(Comparison, DoesNotJudgeStepsOfDifferentSizes) {
  const auto with_batch = [](double step_ms, double samples) {
    Summary run = jittery_run(step_ms, 1);
    run.counts.push_back(
        {"samples", samples * static_cast<double>(run.steps.value().count), {}, {}});
    return run;
  };
  const Summary small = with_batch(50, 32);
  const auto step_verdict = [&](const Summary& other) {
    return difference_in("steps.duration_ms.mean", small, other).exceeds_noise();
  };
  EXPECT_EQ(step_verdict(with_batch(150, 32)), true);
  EXPECT_EQ(step_verdict(with_batch(150, 128)), std::nullopt);
  EXPECT_THAT(comparison_caveats(small, with_batch(150, 128)),
              testing::Contains(testing::StartsWith("A and B differ in samples per step")));
}

TEST(Comparison, GivesNoCreditForWhatARunLacks) {
  const Summary whole = summary_of_nodes(launched(3));
  const auto energy_verdict = [&](const MadeNodes& nodes) {
    return difference_in("energy_j", whole, summary_of_nodes(nodes)).exceeds_noise();
  };
  EXPECT_EQ(energy_verdict(launched(2)), true);

  MadeNodes nodes = launched(3);
  nodes[2].to_s = 100;
  nodes[2].exit_code = 1;
  EXPECT_EQ(energy_verdict(nodes), std::nullopt);
  nodes[2].is_cut_off = true;
  EXPECT_EQ(energy_verdict(nodes), std::nullopt);
  nodes.pop_back();
  EXPECT_EQ(energy_verdict(nodes), std::nullopt);
  EXPECT_THAT(comparison_caveats(whole, summary_of_nodes(nodes)),
              testing::Contains(testing::StartsWith("B lacks some nodes or ranks")));
}

TEST(Comparison, TrustsNoFigureThatCheckRefuses) {
  MadeRun whole(100);
  whole.busy_gpu(always(95));
  MadeRun sparse(100);
  sparse.busy_gpu(during(0, 16, 95, std::nullopt));
  const Figure figure = figure_of(sparse.summary(), "utilization_pct.mean");
  EXPECT_NEAR(figure.coverage, 0.16, 0.01);
  EXPECT_EQ(figure.trusted_value(), std::nullopt);
  EXPECT_EQ(
      difference_in("utilization_pct.mean", whole.summary(), sparse.summary()).exceeds_noise(),
      std::nullopt);
  EXPECT_EQ(difference_in("utilization_pct.mean", whole.summary(), whole.summary()).exceeds_noise(),
            false);
}

TEST(Figure, OfTheJobsMemoryIsAnEstimateUnderAnyName) {
  MadeRun run(20);
  run.busy_gpu(always(95)).job_memory_method = JobMemoryMethod::device_delta;
  run.constant(1, Metric::memory_rise_mib, 500);
  const Summary summary = run.summary();
  for (const char* name :
       {"job_memory_peak_mib", "job_memory_mib.max", "gpus.0.job_memory_mib.max"}) {
    EXPECT_EQ(figure_of(summary, name).trusted_value(), 500) << name;
    EXPECT_TRUE(figure_of(summary, name).is_estimate()) << name;
  }
  EXPECT_FALSE(figure_of(summary, "memory_used_mib.max").is_estimate());
  EXPECT_THAT(comparison_caveats(summary, summary),
              testing::Contains("In B, peak memory is an estimate."));
}

TEST(Comparison, OfAFigureThatOneRunLacksIsUnknown) {
  MadeRun unmarked(100);
  unmarked.busy_gpu(always(95));
  const Difference step =
      difference_in("steps.duration_ms.mean", jittery_run(100, 0), unmarked.summary());
  EXPECT_TRUE(step.a);
  EXPECT_FALSE(step.b || step.change_pct() || step.exceeds_noise().has_value());
}

}  // namespace
}  // namespace gputape::analysis
