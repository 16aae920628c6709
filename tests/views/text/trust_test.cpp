// No figure in the text may claim more than another, or than `check` would.

#include <gmock/gmock.h>

#include "analysis/figures/figure.hpp"
#include "support/made_run.hpp"
#include "views/text/summary_text.hpp"

namespace gputape::views {
namespace {

std::string unwrapped_text(const analysis::Summary& summary) {
  TextStyle style;
  style.columns = 1000;
  return summary_text(summary, style);
}

TEST(Trust, AMeanOfPartOfTheTimeSaysSo) {
  MadeRun run(100);
  run.busy_gpu(during(0, 16, 95, std::nullopt));
  EXPECT_THAT(unwrapped_text(run.summary()),
              testing::HasSubstr("95% p95; uncertain, as it was read for only 16% of the time"));
}

TEST(Trust, AMeanOfAFewGlimpsesSaysSo) {
  MadeRun run(25);
  run.gpu("A");
  for (const Millis time_ms : {0, 10'000, 20'000})
    run.writer.add({1, Metric::utilization_pct}, {time_ms, 0, 10'000});
  const analysis::Summary summary = run.summary();
  EXPECT_THAT(unwrapped_text(summary),
              testing::HasSubstr("uncertain, as it rests on only 3 readings"));
  EXPECT_FALSE(analysis::figure_of(summary, "utilization_pct.mean").trusted_value());
  EXPECT_FALSE(analysis::figure_of(summary, "wasted.time_pct").trusted_value());
}

TEST(Trust, TheJobsLoadIsNoMoreThanTheWholeGpus) {
  MadeRun run(20);
  run.busy_gpu(always(91));
  run.constant(1, Metric::other_processes, 1);
  run.constant(1, Metric::job_utilization_pct, 95);
  const analysis::Summary summary = run.summary();
  EXPECT_THAT(unwrapped_text(summary), testing::HasSubstr("the job's own 91%"));
  EXPECT_EQ(analysis::figure_of(summary, "gpus.0.job_utilization_pct.mean").value, 91);
}

TEST(Trust, StartUpReadsNoMoreThanTheWholeRun) {
  MadeRun run(60);
  run.busy_gpu(during(30, 60, 95));
  run.host_rate(Metric::job_cpu_s, 1);
  // The counters were first read 10 s into the start-up.
  for (const auto& [metric, mib] :
       {std::pair{Metric::job_read_mib, 100.0}, {Metric::job_disk_read_mib, 900.0}}) {
    run.series(kHost, metric, [all_mib = mib](Millis time_ms) -> std::optional<double> {
      if (time_ms < 10'000) return std::nullopt;
      return time_ms < 20'000 ? 0 : all_mib;
    });
  }
  const std::string text = unwrapped_text(run.summary());
  EXPECT_THAT(text, testing::HasSubstr("CPU, read 100 MiB (900 MiB from storage)"));
  EXPECT_THAT(text, testing::HasSubstr("busy and read 100 MiB (900 MiB from storage)."));
}

TEST(Trust, ASlowLeakIsNotRoundedUp) {
  MadeRun run(18'000);
  run.busy_gpu(always(100));
  run.constant(1, Metric::memory_total_mib, 2000);
  run.memory(1, [](Millis time_ms) { return 1500 + 0.01 * to_seconds(time_ms); });
  EXPECT_THAT(unwrapped_text(run.summary()), testing::HasSubstr(": 0.6 MiB a minute"));
}

}  // namespace
}  // namespace gputape::views
