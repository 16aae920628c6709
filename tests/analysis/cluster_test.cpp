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
    Device gpu;
    gpu.source = 1;
    gpu.index = 0;
    gpu.uuid = "GPU-" + host;
    gpu.used_by_job = true;
    tape.write(gpu);
    for (int second = from_s; second <= to_s; ++second) write_second(tape, job.rank, second);
    if (!is_cut_off) tape.finish({Millis{1000} * (to_s - from_s)});
    return {memory_file(bytes), host + ".tape", 0};
  }

 private:
  void write_second(TapeWriter& tape, std::optional<int> rank, int second) const {
    const Millis at_ms = Millis{1000} * (second - from_s);
    const bool has_worked = working_s.holds(second) && working_s.holds(second - 1);
    const double load = has_worked ? 1 - 0.01 * (second % 2) : 0;
    for (const auto& [metric, value] : {std::pair{Metric::utilization_pct, 99 * load},
                                        {Metric::sm_active_pct, sm_active_pct * load},
                                        {Metric::power_w, 100 + 400 * load}}) {
      tape.add({1, metric}, {at_ms, to_stored(metric, value).value(), 1000});
    }
    if (has_worked && marks_steps && second > from_s) {
      tape.write(MarkBatch{7,
                           rank,
                           0,
                           {{(at_ms - 1000) * 1000, MarkKind::wait_begin, 1, ""},
                            {(at_ms - 1000 + wait_ms) * 1000, MarkKind::step_begin, 1, ""},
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
