#include <gmock/gmock.h>

#include <csignal>

#include "analysis/figures/figure.hpp"
#include "support/made_cluster.hpp"
#include "views/json/json.hpp"
#include "views/json/summary_json.hpp"
#include "views/page/page.hpp"
#include "views/text/headline.hpp"
#include "views/text/summary_text.hpp"

namespace gputape::views {
namespace {

using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

std::string wide_text(const analysis::Summary& summary) {
  TextStyle style;
  style.columns = 200;
  return summary_text(summary, style);
}

OrderedJson parsed_summary(const analysis::Summary& summary) {
  return OrderedJson::parse(summary_json(summary));
}

TEST(Endings, ACrashIsToldBeforeTheRanksThatWereStoppedForIt) {
  for (const int crash_s : {100, 200, 201}) {
    MadeNodes nodes = launched(4);
    for (MadeNode& node : nodes) node.signal = SIGTERM;
    nodes[2].host = "n3";
    nodes[2].signal.reset();
    nodes[2].exit_code = 3;
    nodes[2].to_s = crash_s;
    const analysis::Summary summary = summary_of_nodes(nodes);
    EXPECT_THAT(outcome_of(summary).sentence, StartsWith("Exited with code 3 "));
    EXPECT_THAT(outcome_of(summary).sentence,
                EndsWith("; that was rank 2 on n3, the first of 4 to fail"));
    EXPECT_EQ(summary.verdict.post_mortem->host, "n3");
  }
}

TEST(Endings, ARankThatWasStoppedIsToldBeforeThoseThatGaveUpOnIt) {
  MadeNodes nodes = launched(2);
  nodes[0].exit_code = 1;
  nodes[1].signal = SIGTERM;
  nodes[1].to_s = 100;
  EXPECT_THAT(outcome_of(summary_of_nodes(nodes)).sentence, StartsWith("Killed by SIGTERM"));
}

TEST(Endings, ARunThatWentWellSaysNothingOfFailure) {
  EXPECT_THAT(wide_text(summary_of_nodes(launched(6))), testing::Not(HasSubstr("fail")));
}

TEST(Endings, TheLastAttemptDecides) {
  MadeNodes first = launched(2);
  first[0].signal = SIGTERM;
  first[1].exit_code = 3;
  MadeNodes again = launched(2, {{"TORCHELASTIC_RESTART_COUNT", "1"}});
  const analysis::Summary succeeded = summary_of_nodes(followed_by(first, again, 205));
  EXPECT_THAT(outcome_of(succeeded).sentence,
              ContainsRegex("^Exited with code 0 .*it needed 1 restart$"));
  EXPECT_FALSE(outcome_of(succeeded).is_bad || succeeded.verdict.post_mortem ||
               succeeded.nodes[1].has_failed);
  EXPECT_EQ(summary_of_nodes(followed_by(first, {again[0]}, 205)).run.missing.ranks,
            std::vector{1});

  again[0].exit_code = 4;
  const analysis::Summary bad = summary_of_nodes(followed_by(first, again, 205));
  EXPECT_THAT(outcome_of(bad).sentence, StartsWith("Exited with code 4 "));
  EXPECT_EQ(bad.verdict.post_mortem->time_ms, 405'000);
}

TEST(Endings, ANodeThatWasKilledWithItsWrapperIsFlagged) {
  MadeNodes nodes = launched(20);
  nodes[13].exit_code.reset();
  for (const int end_s : {200, 100}) {
    nodes[13].to_s = end_s;
    const analysis::Summary summary = summary_of_nodes(nodes);
    const std::string text = wide_text(summary);
    EXPECT_THAT(text, ContainsRegex("exit code unknown[^\n]*; that was n13\n"));
    EXPECT_THAT(text, ContainsRegex("\nn13 [^\n]* exit unknown\n"));
    EXPECT_TRUE(parsed_summary(summary)["nodes"][13]["failed"].is_null());
    EXPECT_EQ(summary.verdict.post_mortem.has_value(), end_s == 100);
  }
  nodes[0].exit_code = 1;
  EXPECT_EQ(summary_of_nodes(nodes).verdict.post_mortem->host, "n13");
}

TEST(ClusterText, ANodeWithoutGpuFiguresMakesTheTotalsTooLow) {
  MadeNodes nodes = launched(3);
  nodes[1].gpus = 0;
  const analysis::Summary summary = summary_of_nodes(nodes);
  EXPECT_THAT(wide_text(summary),
              HasSubstr("no GPU figures on a tape of n1, so the totals are too low"));
  EXPECT_EQ(parsed_summary(summary)["run"]["missing"]["hosts_without_gpus"].dump(), R"(["n1"])");
  for (const char* name : {"energy_j", "job_memory_peak_mib", "utilization_pct.mean", "findings"})
    EXPECT_EQ(analysis::figure_of(summary, name).doubts.at(0).text, "no GPU was recorded on n1")
        << name;
  EXPECT_EQ(analysis::figure_of(summary, "steps.count").trusted_value(), 190);
  EXPECT_EQ(analysis::figure_of(summary, "gpus.0.job_memory_peak_mib").trusted_value(), 1000);
}

TEST(ClusterText, UnusedGpusAreNamedInOrderAtAnySize) {
  for (const auto& [count, line] : {std::pair{2, "GPU n0/1, n1/1\n"},
                                    {20, "20 of 40 GPUs: n0/1, n1/1, n2/1, n3/1 and 16 more\n"}}) {
    MadeNodes nodes = launched(count);
    for (MadeNode& node : nodes) node.unused_gpus = 1;
    nodes[0].from_s = 1;
    EXPECT_THAT(wide_text(summary_of_nodes(nodes)),
                HasSubstr(std::string("Not used by the job: ") + line));
  }
}

TEST(ClusterText, NodesWithARemarkComeFirstInALargeJob) {
  MadeNodes nodes = launched(20);
  nodes[11].thermal_throttled_pct = 100;
  nodes[15].wait_ms = 300;
  EXPECT_THAT(wide_text(summary_of_nodes(nodes)),
              ContainsRegex("Energy *\nn11 [^\n]* throttled\nn15 [^\n]* slowest\nn[0-9]"));
}

TEST(ClusterText, SeveralRunsAreToldAboveTheTotals) {
  EXPECT_THAT(wide_text(summary_of_nodes({{"a", {}}, {"b", {}}})),
              ContainsRegex("2 unrelated runs, which are added together\n  Peak memory"));
  const analysis::Summary steps =
      summary_of_nodes(followed_by(slurm_step("0"), slurm_step("1"), 300));
  EXPECT_EQ(steps.run.job_id, "41");
  EXPECT_THAT(wide_text(steps), HasSubstr("2 steps of the job, which are added together"));
}

TEST(ClusterPage, ThePooledLineIsOfTheJobsGpus) {
  MadeNodes nodes = launched(10);
  for (MadeNode& node : nodes) node.unused_gpus = 1;
  analysis::TapeSet tapes = set_of_nodes(nodes);
  ChartRequest request;
  request.whole = request.range = tapes.span().shifted(tapes.started_unix_ms());
  request.buckets = 20;
  const OrderedJson charts = OrderedJson::parse(charts_json(&tapes, request));
  EXPECT_EQ(charts["lines"][0], "The job's 10 GPUs");
  const OrderedJson& means = charts["panels"][0]["series"][0]["mean"];
  EXPECT_NEAR(means[means.size() / 2].get<double>(), 98.5, 1);
}

}  // namespace
}  // namespace gputape::views
