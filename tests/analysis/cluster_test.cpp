#include <gmock/gmock.h>

#include "analysis/summary.hpp"
#include "base/subprocess.hpp"
#include "tape/writer.hpp"

namespace gputape {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Variables = std::map<std::string, std::string>;

// One rank on a host of its own, with one GPU. Times are true ones, in seconds.
struct MadeNode {
  std::string host;
  Variables environment;
  int from_s = 0;
  int to_s = 200;
  int clock_ahead_s = 0;
  TimeRange working_s{5, 195};
  bool marks_steps = true;
  Millis wait_ms = 2;
  double sm_active_pct = 80;
  bool is_cut_off = false;
  int gpus = 1;
  Millis second_ms = 1000;  // more makes a long run quickly
  TimeRange peak_s{0, -1};  // when it holds 3,000 MiB a GPU, and not 1,000
  double thermal_throttled_pct = 0;
  std::vector<std::string> command{"python", "train.py"};

  TapeReader reader() const {
    std::string bytes;
    const auto sink = [&](std::string_view more, RecordType /*type*/) {
      bytes += more;
      return true;
    };
    const Millis start_ms = 1'700'000'000'000 + Millis{1000} * (from_s + clock_ahead_s);
    TapeWriter tape(sink, new_header("nvml", host, start_ms), {8, 4});
    Job job;
    job.command = command;
    job.environment = environment;
    job.rank = placement_of(job).rank;
    if (!is_cut_off) job.exit_code = 0;
    tape.write(job);
    for (int index = 0; index < gpus; ++index) {
      Device gpu;
      gpu.source = static_cast<SourceId>(index + 1);
      gpu.index = index;
      gpu.uuid = "GPU-" + host + "-" + std::to_string(index);
      gpu.used_by_job = true;
      gpu.job_memory_method = JobMemoryMethod::process;
      tape.write(gpu);
    }
    for (int second = from_s; second <= to_s; ++second) write_second(tape, job.rank, second);
    if (!is_cut_off) tape.finish({second_ms * (to_s - from_s)});
    return {memory_file(bytes), host + ".tape", 0};
  }

 private:
  void write_second(TapeWriter& tape, std::optional<int> rank, int second) const {
    const Millis at_ms = second_ms * (second - from_s);
    const bool has_worked = working_s.holds(second) && working_s.holds(second - 1);
    const double load = has_worked ? 1 - 0.01 * (second % 2) : 0;
    const Stored held_mib = peak_s.holds(second) ? 3000 : 1000;
    tape.add({kHost, Metric::job_memory_mib}, {at_ms, gpus * held_mib, second_ms});
    for (const auto& [metric, value] : {std::pair{Metric::utilization_pct, 99 * load},
                                        {Metric::sm_active_pct, sm_active_pct * load},
                                        {Metric::job_memory_mib, static_cast<double>(held_mib)},
                                        {Metric::thermal_throttled_pct, thermal_throttled_pct},
                                        {Metric::power_w, 100 + 400 * load}}) {
      for (SourceId source = 1; std::cmp_less_equal(source, gpus); ++source)
        tape.add({source, metric}, {at_ms, to_stored(metric, value).value(), second_ms});
    }
    if (has_worked && marks_steps && second > from_s) {
      tape.write(MarkBatch{7,
                           rank,
                           0,
                           {{(at_ms - second_ms) * 1000, MarkKind::wait_begin, 1, ""},
                            {(at_ms - second_ms + wait_ms) * 1000, MarkKind::step_begin, 1, ""},
                            {at_ms * 1000, MarkKind::step_end, 1, ""}}});
    }
    tape.flush();
  }
};

using MadeNodes = std::vector<MadeNode>;

MadeNodes launched(int count, const Variables& shared = {}) {
  MadeNodes nodes;
  for (int rank = 0; rank < count; ++rank) {
    nodes.push_back({"n" + std::to_string(rank), shared});
    nodes.back().environment.insert(
        {{"RANK", std::to_string(rank)}, {"WORLD_SIZE", std::to_string(count)}});
  }
  return nodes;
}

MadeNodes slurm_step(const std::string& step) {
  MadeNodes nodes(4);
  for (size_t task = 0; task < nodes.size(); ++task) {
    const std::string name = "gpu0" + std::to_string(task);
    nodes[task].host = name + ".example";
    nodes[task].environment = {{"SLURM_JOB_ID", "41"},
                               {"SLURM_STEP_ID", step},
                               {"SLURM_PROCID", std::to_string(task)},
                               {"SLURM_STEP_NUM_TASKS", "4"},
                               {"SLURM_STEP_NUM_NODES", "4"},
                               {"SLURMD_NODENAME", name},
                               {"SLURM_STEP_NODELIST", "gpu[00-03]"}};
  }
  return nodes;
}

MadeNodes followed_by(MadeNodes nodes, const MadeNodes& more, int later_s) {
  for (MadeNode node : more) {
    node.clock_ahead_s += later_s;
    nodes.push_back(node);
  }
  return nodes;
}

TapeSet set_of_nodes(const MadeNodes& nodes) {
  std::vector<TapeReader> tapes;
  tapes.reserve(nodes.size());
  for (const MadeNode& node : nodes) tapes.push_back(node.reader());
  return TapeSet(std::move(tapes));
}

Summary summary_of_nodes(const MadeNodes& nodes) {
  TapeSet tapes = set_of_nodes(nodes);
  return summarize(tapes);
}

std::vector<size_t> run_sizes(const MadeNodes& nodes) {
  const TapeSet tapes = set_of_nodes(nodes);
  std::vector<size_t> sizes;
  for (const gputape::Run& run : tapes.runs()) sizes.push_back(run.tapes.size());
  return sizes;
}

std::vector<std::string_view> kinds_in(const Summary& summary) {
  std::vector<std::string_view> kinds;
  kinds.reserve(summary.verdict.findings.size());
  for (const Finding& finding : summary.verdict.findings) kinds.push_back(finding.kind);
  return kinds;
}

TEST(Clocks, AnOffsetChangesNoFigureAndFindsNothing) {
  for (const bool marks_steps : {true, false}) {
    for (const int ahead_s : {-86'400, -120, -3, 40, 150, 3600}) {
      SCOPED_TRACE(ahead_s);
      MadeNodes nodes = launched(3);
      for (MadeNode& node : nodes) node.marks_steps = marks_steps;
      const Summary right = summary_of_nodes(nodes);
      nodes[0].clock_ahead_s = ahead_s;
      const Summary skewed = summary_of_nodes(nodes);
      EXPECT_THAT(kinds_in(skewed), IsEmpty());
      EXPECT_EQ(skewed.nodes.at(0).clock_offset_ms, 1000 * ahead_s);
      EXPECT_EQ(skewed.started_unix_ms, right.started_unix_ms);
      EXPECT_EQ(skewed.duration_ms, right.duration_ms);
      EXPECT_EQ(skewed.total.energy_j, right.total.energy_j);
      EXPECT_EQ(skewed.verdict.breakdown->time_s.wasted(),
                right.verdict.breakdown->time_s.wasted());
    }
  }
}

TEST(Clocks, AnOffsetHidesNeitherAStragglerNorAHang) {
  MadeNodes nodes = launched(3);
  nodes[1].clock_ahead_s = 500;
  nodes[2].wait_ms = 300;
  const Summary slow = summary_of_nodes(nodes);
  EXPECT_THAT(kinds_in(slow), ElementsAre("straggler"));
  EXPECT_EQ(slow.run.slowest_rank->rank, 2);

  for (MadeNode& node : nodes) {
    node.working_s.to_ms = 100;
    node.is_cut_off = true;
  }
  EXPECT_THAT(kinds_in(summary_of_nodes(nodes)), testing::Contains("hang"));
}

TEST(Clocks, ANodeThatComesLateOrLeavesEarlyIsNotMoved) {
  MadeNodes nodes = launched(5);
  nodes[0].to_s = 400;
  nodes[1].from_s = 100;
  nodes[2].to_s = 50;
  nodes[2].is_cut_off = true;
  for (const NodeSummary& node : summary_of_nodes(nodes).nodes) EXPECT_EQ(node.clock_offset_ms, 0);
}

TEST(Clocks, StepsTellAnOffsetFromALateStart) {
  MadeNodes nodes = launched(2);
  nodes[0].to_s = 300;
  nodes[1].from_s = -60;
  nodes[1].clock_ahead_s = -45;
  EXPECT_EQ(summary_of_nodes(nodes).nodes.at(1).clock_offset_ms, -45'000);
}

TEST(Runs, AreToldApartByIdOrElseByRankAndTime) {
  EXPECT_THAT(run_sizes(followed_by(slurm_step("0"), slurm_step("1"), 0)), ElementsAre(4, 4));
  EXPECT_THAT(run_sizes(followed_by(launched(2), launched(2), 201)), ElementsAre(2, 2));
  const MadeNodes reused = launched(2, {{"TORCHELASTIC_RUN_ID", "always"}});
  EXPECT_THAT(run_sizes(followed_by({reused[0]}, reused, 500)), ElementsAre(1, 2));
  EXPECT_THAT(run_sizes(followed_by({launched(2, {{"MASTER_PORT", "1"}})[0]},
                                    {launched(2, {{"MASTER_PORT", "2"}})[1]}, 0)),
              ElementsAre(1, 1));
  EXPECT_THAT(run_sizes({{"a", {}}, {"b", {}}}), ElementsAre(1, 1));
}

TEST(Runs, ARestartIsOfTheSameRun) {
  const MadeNodes again = launched(2, {{"TORCHELASTIC_RESTART_COUNT", "1"}});
  const Summary summary = summary_of_nodes(followed_by(launched(2), again, 230));
  EXPECT_EQ(summary.run.count, 1U);
  EXPECT_EQ(summary.steps->count, 2 * 190);
}

TEST(Runs, APodThatIsReplacedRejoinsItsRun) {
  MadeNodes pods{{"pod-0", {}}, {"pod-1", {}, 0, 80}, {"pod-1", {}, 100, 201}};
  for (MadeNode& pod : pods) pod.command = {"torchrun", "--nnodes=2", "--rdzv-id=a", "train.py"};
  EXPECT_THAT(run_sizes(pods), ElementsAre(3));
  EXPECT_THAT(run_sizes(followed_by(pods, pods, 202)), ElementsAre(3, 3));
}

TEST(Missing, SlurmNamesTheNodes) {
  MadeNodes nodes = slurm_step("2");
  EXPECT_FALSE(summary_of_nodes(nodes).run.missing.any());
  EXPECT_FALSE(summary_of_nodes({nodes[1]}).run.missing.any());
  const RunSummary run = summary_of_nodes({nodes[0], nodes[2]}).run;
  EXPECT_EQ(run.job_id, "41.2");
  EXPECT_EQ(run.missing.node_count, 2U);
  EXPECT_THAT(run.missing.hosts, ElementsAre("gpu01", "gpu03"));
  EXPECT_THAT(run.missing.ranks, ElementsAre(1, 3));
}

TEST(SlowestRank, IsToldByItsGpuWhereAllStepsTakeAsLong) {
  MadeNodes nodes = launched(4);
  for (const size_t waiting : {0U, 1U, 3U}) nodes[waiting].sm_active_pct = 50;
  const auto slowest = summary_of_nodes(nodes).run.slowest_rank;
  EXPECT_EQ(std::tuple(slowest->host, slowest->rank, slowest->by),
            std::tuple("n2", 2, "sm_active_pct"));
}

TEST(Nodes, ThePeakOfAllIsOfOneInstantWhateverTheClocks) {
  MadeNodes nodes = launched(3);
  nodes[0].peak_s = {20, 100};
  nodes[1].peak_s = {99, 101};
  nodes[2].peak_s = {150, 160};
  nodes[2].clock_ahead_s = -55;
  const Summary summary = summary_of_nodes(nodes);
  EXPECT_EQ(summary.total.job_memory_peak_mib->value, 7000);
  for (const NodeSummary& node : summary.nodes)
    EXPECT_EQ(node.total.job_memory_peak_mib->value, 3000);
  TapeSet tapes = set_of_nodes(nodes);
  EXPECT_EQ(summarize(tapes, {42'000, 44'000}).total.job_memory_peak_mib->value, 5000);
}

TEST(Survey, FindsTheOddNodesAndEstimatesTheRest) {
  MadeNodes nodes = launched(40);
  for (MadeNode& node : nodes) {
    node.gpus = 2;
    node.second_ms = 30'000;
    node.working_s = {9, 199};
  }
  nodes[7].thermal_throttled_pct = 100;
  nodes[31].is_cut_off = true;
  const Summary summary = summary_of_nodes(nodes);
  const auto is_examined = [](const NodeSummary& node) { return node.is_examined; };
  EXPECT_EQ(std::count_if(summary.nodes.begin(), summary.nodes.end(), is_examined), 8);

  ASSERT_THAT(kinds_in(summary), ElementsAre("throttled"));
  std::vector<std::string> hot;
  for (const size_t gpu : summary.verdict.findings[0].gpus) hot.push_back(summary.gpus[gpu].label);
  EXPECT_THAT(hot, ElementsAre("n7/0", "n7/1"));
  EXPECT_EQ(summary.verdict.post_mortem->host, "n31");

  const double busy_s = 190 * 30 * 0.99 * 0.995;
  const ByPhase& time_s = summary.verdict.breakdown->time_s;
  EXPECT_NEAR(time_s.total(), 80 * 200 * 30, 1);
  EXPECT_NEAR(time_s[Phase::throttled], 2 * busy_s, 0.02 * busy_s);
  EXPECT_NEAR(time_s[Phase::working], 78 * busy_s, 0.78 * busy_s);
  EXPECT_NEAR(*summary.total.energy_j, 80 * 30 * (200 * 100 + 190 * 398), 1);
  EXPECT_EQ(summary.steps->energy_j_per_step->method, "examined_nodes");
  EXPECT_NEAR(summary.steps->energy_j_per_step->value, 80 * 30 * 498, 1000);
}

Placement placed(Variables environment, std::vector<std::string> command = {}) {
  Job job;
  job.environment = std::move(environment);
  job.command = std::move(command);
  return placement_of(job);
}

TEST(Placement, ABatchScriptIsNoRank) {
  const Placement place = placed({{"SLURM_JOB_ID", "9"}, {"SLURM_PROCID", "0"}});
  EXPECT_FALSE(place.is_one_of_several());
  EXPECT_EQ(place.job_id, "9");
}

TEST(Placement, MpirunsRanksAreOneFamilyThoughSlurmStartsOnlyTheRemoteOnes) {
  Variables local{{"SLURM_JOB_ID", "9"},
                  {"PMIX_NAMESPACE", "77"},
                  {"OMPI_COMM_WORLD_RANK", "0"},
                  {"OMPI_COMM_WORLD_SIZE", "3"}};
  Variables remote = local;
  remote.insert({{"SLURM_STEP_ID", "0"}, {"SLURM_STEP_NUM_TASKS", "2"}, {"SLURM_PROCID", "1"}});
  remote["OMPI_COMM_WORLD_RANK"] = "2";
  EXPECT_EQ(placed(local).family, placed(remote).family);
  EXPECT_EQ(placed(remote).rank, 2);
}

TEST(Placement, TorchrunsOptionsAreReadAndTheScriptsAreNot) {
  const Placement place =
      placed({}, {"/env/bin/torchrun", "--nnodes", "2:4", "--rdzv_id=a", "t.py"});
  EXPECT_EQ(std::pair(place.node_count, place.job_id),
            std::pair(std::optional(2), std::string("a")));
  EXPECT_FALSE(placed({}, {"torchrun", "t.py", "--nnodes=2"}).is_one_of_several());
  EXPECT_FALSE(placed({}, {"torchrun", "--nnodes"}).is_one_of_several());
  EXPECT_FALSE(placed({{"RANK", "1"}, {"WORLD_SIZE", "2000000000"}}).rank_count);
}

TEST(Placement, NodeListsExpand) {
  EXPECT_THAT(expand_node_list("a[08-10,7],b"), ElementsAre("a08", "a09", "a10", "a7", "b"));
  EXPECT_THAT(expand_node_list("r[1-2]n[1,3]x"), ElementsAre("r1n1x", "r1n3x", "r2n1x", "r2n3x"));
  for (const char* bad : {"a[1", "a[]", "a[3-1]", "a[x]", "a[0-4000000000]", "[0-9999][0-9999]"})
    EXPECT_THAT(expand_node_list(bad), IsEmpty()) << bad;
}

}  // namespace
}  // namespace gputape
