#include <gmock/gmock.h>

#include "analysis/diagnosis/rules/rules.hpp"
#include "analysis/figures/figure.hpp"
#include "analysis/gates/comparison.hpp"
#include "analysis/work/work_curves.hpp"
#include "analysis/work/workload.hpp"
#include "support/made_run.hpp"

namespace gputape::analysis {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Tokens come at that rate, but for one stretch.
MadeTape::Curve tokens(double per_s, double from_s = 0, double to_s = 0) {
  return [=](Millis time_ms) {
    const double time_s = to_seconds(time_ms);
    return per_s * (time_s - std::clamp(time_s - from_s, 0.0, to_s - from_s));
  };
}

// It serves 100 tokens a second at 600 W, and rests at 100 W in one stretch.
struct Server : MadeRun {
  Server(double from_s, double to_s, std::optional<double> requests_then) : MadeRun(120) {
    job.command = {"vllm", "serve", "model"};
    job.server = "vllm";
    job.counts = {"tokens"};
    busy_gpu(during(from_s, to_s, 0, 100)).missing[Metric::energy_j] = "not supported";
    series(kHost, Metric::count_0, tokens(100, from_s, to_s));
    series(kHost, Metric::server_requests, during(from_s, to_s, requests_then, 4));
  }
};

double figure(const Summary& summary, std::string_view name) {
  return figure_of(summary, name).trusted_value().value();
}

TEST(Counts, HaveTheirRateAndEnergyInAnyRangeAndThroughRollups) {
  Server run(60, 120, 0);
  for (const bool through_rollups : {false, true}) {
    const Summary all = run.summary({}, through_rollups);
    EXPECT_EQ(figure(all, "counts.tokens.total"), 6000);
    EXPECT_EQ(figure(all, "counts.tokens.per_s"), 50);
    EXPECT_NEAR(figure(all, "counts.tokens.energy_j_each"), 7, 0.01);
    const Summary part = run.summary({10'000, 40'000}, through_rollups);
    EXPECT_EQ(figure(part, "counts.tokens.total"), 3000);
    EXPECT_NEAR(figure(part, "counts.tokens.energy_j_each"), 6, 0.01);
  }
  EXPECT_FALSE(figure_of(run.summary({70'000, 90'000}), "counts.tokens.energy_j_each").value);
  EXPECT_FALSE(figure_of(run.summary(), "counts.images.total").value);
}

TEST(Counts, HaveCurvesThatKeepTheirTotals) {
  Server run(60, 120, 0);
  run.summary();
  for (const bool through_rollups : {false, true}) {
    TapeSet tapes = tape_set(run.reader(through_rollups));
    const WorkCurves curves =
        read_work_curves(tapes, tapes.span().shifted(tapes.started_unix_ms()), 20'000);
    const WorkCurves::Amounts& amounts = curves.counts.at(0).amounts;
    EXPECT_NEAR(curves.per_s(amounts, 0, amounts.size()).value(), 50, 1e-6);
    EXPECT_NEAR(curves.per_s(amounts, 1, 2).value(), 100, 0.1);
    EXPECT_NEAR(curves.energy_j_each(amounts, 1, 2).value(), 6, 0.02);
    EXPECT_EQ(curves.per_s(amounts, 4, 5), 0);
  }
}

TEST(Counts, DoNotSinkBesideATimeWithoutAnswers) {
  Server run(50, 70, std::nullopt);
  run.summary();
  TapeSet tapes = tape_set(run.reader(false));
  const WorkCurves curves =
      read_work_curves(tapes, tapes.span().shifted(tapes.started_unix_ms()), 1000);
  EXPECT_NEAR(curves.requests(45, 55).value(), 4, 1e-6);
  EXPECT_NEAR(curves.per_s(curves.counts.at(0).amounts, 45, 55).value(), 100, 5);
  EXPECT_EQ(curves.requests(55, 65), std::nullopt);
}

TEST(Counts, AreCompared) {
  const auto differences =
      differences_between(Server(60, 120, 0).summary(), Server(0, 0, 0).summary());
  const auto rate = std::find_if(differences.begin(), differences.end(),
                                 [](auto& of) { return of.name == "counts.tokens.per_s"; });
  ASSERT_NE(rate, differences.end());
  EXPECT_EQ(rate->change_pct(), 100);
  EXPECT_TRUE(rate->is_more_better);
  EXPECT_EQ(rate->exceeds_noise(), true);
}

TEST(AServer, IsKnownByItsCommand) {
  EXPECT_TRUE(is_server_command({"uv", "run", "/opt/bin/vllm", "serve", "m"}));
  EXPECT_TRUE(is_server_command({"python", "-m", "sglang.launch_server"}));
  EXPECT_FALSE(is_server_command({"vllm", "bench", "serve"}));
  EXPECT_FALSE(is_server_command({"python", "train.py", "--judge", "llama-server"}));
  EXPECT_TRUE(is_server_command({"env", "A=1", "bin/llama-server"}));
  EXPECT_FALSE(is_server_command({"./train", "--out", "runs/llama-server"}));
  EXPECT_FALSE(is_server_command({"uv", "pip", "install", "uvicorn"}));
}

TEST(AServer, WithNoRequestsHasSpareCapacityAndNoTrouble) {
  Server server(20, 100, 0);
  EXPECT_THAT(server.kinds(), IsEmpty());
  const Summary summary = server.summary();
  EXPECT_NEAR(figure(summary, "serving.idle_time_pct"), 66.7, 0.5);
  EXPECT_NEAR(figure(summary, "serving.idle_energy_pct"), 25, 0.5);
  EXPECT_EQ(figure(summary, "serving.stalls"), 0);

  Server training(20, 100, 0);
  training.job.rule_options.workload = kTraining;
  EXPECT_THAT(training.kinds(), ElementsAre("gpu_waiting"));
}

TEST(AServer, HasItsIdleEnergyRightAroundShortRequests) {
  // From 2 s on it has a context, and works for 400 ms of every 1,630.
  const auto busy_ms = [](Millis until_ms) {
    const Millis served_ms = std::max<Millis>(0, until_ms - 2000);
    const Millis requests = served_ms / 1630;
    return static_cast<double>(requests * 400 + std::min<Millis>(served_ms % 1630, 400));
  };
  const auto energy_j = [&](Millis until_ms) {
    const double awake_s = to_seconds(std::max<Millis>(0, until_ms - 2000));
    return 70 * to_seconds(until_ms) + 50 * awake_s + 470 * busy_ms(until_ms) / 1000;
  };
  MadeRun run(18);
  run.job.rule_options.workload = kServing;
  run.busy_gpu([&](Millis at_ms) { return busy_ms(at_ms - 180) - busy_ms(at_ms - 280); });
  run.series(1, Metric::power_w,
             [&](Millis at_ms) { return 50 * (energy_j(at_ms) - energy_j(at_ms - 20)); });
  run.series(1, Metric::energy_j, [&](Millis at_ms) { return 100 + energy_j(at_ms - 50); });
  EXPECT_NEAR(figure(run.summary(), "serving.idle_energy_pct"),
              100 * (1 - 590 * busy_ms(18'000) / 1000 / energy_j(18'000)), 1);
}

TEST(AServer, StallsIfRequestsWaitAndItsGpuDoesNothing) {
  Server server(50, 62, 3);
  EXPECT_THAT(server.kinds(), ElementsAre("server_stall"));
  for (const bool through_rollups : {false, true})
    EXPECT_NEAR(figure(server.summary({}, through_rollups), "serving.stall_s"), 12, 0.3);
}

TEST(AServer, DoesNotStallInALongRequestOrBySglangsLateGauge) {
  Server long_request(50, 90, 1);
  long_request.constant(1, Metric::utilization_pct, 90);
  long_request.series(1, Metric::power_w, [](Millis at_ms) { return 500 + at_ms % 700 / 100; });
  EXPECT_THAT(long_request.kinds(), IsEmpty());
  Server late(50, 80, 3);
  late.job.server = "sglang";
  EXPECT_THAT(late.kinds(), IsEmpty());
}

TEST(AServer, HangsIfAStallNeverEnds) {
  Server server(60, 120, 3);
  EXPECT_THAT(server.kinds(), ElementsAre("hang"));
}

TEST(AServer, IsRatedByTheTimeInWhichItAnswered) {
  Server server(0, 0, 0);
  server.series(kHost, Metric::count_0, tokens(100, 40, 120));
  server.series(kHost, Metric::server_requests, during(40, 120, std::nullopt, 4));
  const Summary summary = server.summary();
  EXPECT_NEAR(figure(summary, "serving.unanswered_s"), 80, 0.1);
  EXPECT_NEAR(figure(summary, "counts.tokens.per_s"), 100, 0.1);
  EXPECT_NEAR(figure(summary, "counts.tokens.energy_j_each"), 6, 0.02);
}

TEST(AnIgnoredRule, IsUncheckedAndNoOtherSpeaksForIt) {
  const auto kinds_ignoring = [](const std::set<std::string>& ignored) {
    MadeRun run(60);
    run.job.rule_options.ignored = ignored;
    run.busy_gpu(always(50));
    run.steps({0, 60'000}, 50, 50);
    for (const std::string& kind : ignored)
      EXPECT_EQ(run.summary().verdict.unchecked.at(0).kind, kind);
    return run.kinds();
  };
  EXPECT_THAT(kinds_ignoring({}), ElementsAre("input_bound"));
  EXPECT_THAT(kinds_ignoring({"input_bound"}), IsEmpty());
}

TEST(MemoryGrowth, IsToldFromTheCacheByTheAllocator) {
  const MadeTape::Curve rising = [](Millis at_ms) { return 10'000 + 100 * to_seconds(at_ms); };
  const auto growth = [](const MadeTape::Curve& held, const MadeTape::Curve& reserved,
                         const MadeTape::Curve& allocated) {
    MadeRun run(60);
    run.job.is_instrumented = true;
    run.busy_gpu(always(95));
    run.memory(1, held);
    run.series(1, Metric::allocator_reserved_mib, reserved);
    run.series(1, Metric::allocator_allocated_mib, allocated);
    const Summary summary = run.summary();
    const Finding* found = finding_of(summary.verdict.findings, "memory_growth");
    if (found == nullptr) return std::string("none");
    return word_in(*found, "part") + (found->severity == Severity::hint ? " hint" : "");
  };
  EXPECT_EQ(growth(rising, rising, rising), "tensors");
  EXPECT_EQ(growth(rising, rising, always(5000)), "cache hint");
  EXPECT_EQ(growth(rising, always(9000), always(5000)), "other");
  EXPECT_EQ(growth(always(41'000), always(40'000), rising), "tensors");
  EXPECT_EQ(growth(always(41'000), always(40'000), always(5000)), "none");
}

}  // namespace
}  // namespace gputape::analysis
