#include <gmock/gmock.h>

#include <csignal>

#include "analysis/cluster/node_sample.hpp"
#include "support/made_cluster.hpp"

namespace gputape::analysis {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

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

// Rank 0 of one job and rank 1 of another, at one port and time, unless they are of the same.
bool are_paired(const Variables& first, const Variables& second,
                const std::vector<std::string>& second_command = {"python", "train.py"}) {
  MadeNodes nodes{launched(2, first)[0], launched(2, second)[1]};
  for (MadeNode& node : nodes) node.environment.emplace("MASTER_PORT", "29500");
  nodes[1].command = second_command;
  return run_sizes(nodes).size() == 1;
}

Variables meeting_at(const std::string& address) { return {{"MASTER_ADDR", address}}; }

TEST(Runs, AtOnePortAreToldApartByWhereTheyMeet) {
  EXPECT_FALSE(are_paired(meeting_at("n0"), meeting_at("n01")));
  EXPECT_FALSE(are_paired(meeting_at("10.0.0.1"), meeting_at("10.0.0.12")));
  EXPECT_FALSE(are_paired(meeting_at("master.job-a"), meeting_at("master.job-b")));
  EXPECT_FALSE(are_paired(meeting_at("localhost"), meeting_at("127.0.0.1")));
  EXPECT_FALSE(are_paired({{"LOCAL_WORLD_SIZE", "2"}}, {{"LOCAL_WORLD_SIZE", "2"}}));
  EXPECT_FALSE(are_paired({{"TORCHELASTIC_RUN_ID", "456"}, {"MASTER_ADDR", "a"}},
                          {{"TORCHELASTIC_RUN_ID", "456"}, {"MASTER_ADDR", "b"}}));
  for (const char* spelling : {"n0", "N0.example.org", "10.0.0.1", "localhost"})
    EXPECT_TRUE(are_paired(meeting_at(spelling), meeting_at("n0"))) << spelling;
  EXPECT_TRUE(are_paired({{"LOCAL_WORLD_SIZE", "1"}}, {{"LOCAL_WORLD_SIZE", "1"}}));
}

TEST(Runs, AtOnePortAreToldApartByTheirCommands) {
  EXPECT_FALSE(are_paired({}, {}, {"python", "eval.py"}));
  EXPECT_FALSE(are_paired(meeting_at("n0"), meeting_at("n0"), {"python", "-m", "eval"}));
  EXPECT_FALSE(are_paired({}, {}, {"python", "train.py", "--big"}));
  EXPECT_TRUE(are_paired(meeting_at("n0"), meeting_at("n0"), {"python", "train.py", "--worker"}));
  EXPECT_TRUE(are_paired({}, {}, {"/env/bin/python3", "-u", "/home/a/train.py"}));

  MadeNodes numbered = launched(2);
  for (MadeNode& node : numbered) node.command.push_back("--rank=" + node.environment["RANK"]);
  EXPECT_THAT(run_sizes(numbered), ElementsAre(2));
}

TEST(Runs, OfASweepAreNotMixedUpWhateverOrderTheyStartIn) {
  MadeNodes nodes = followed_by(launched(2), launched(2), 0);
  for (size_t i = 0; i < nodes.size(); ++i) {
    nodes[i].host = "host" + std::to_string(i);
    nodes[i].command.emplace_back(i < 2 ? "--lr=0.1" : "--lr=0.2");
    nodes[i].from_s = std::array{0, 3, 2, 1}[i];
  }
  const TapeSet tapes = set_of_nodes(nodes);
  ASSERT_EQ(tapes.runs().size(), 2U);
  for (const analysis::Run& run : tapes.runs())
    EXPECT_EQ(tapes.facts(run.tapes.at(0)).job->command, tapes.facts(run.tapes.at(1)).job->command);
}

TEST(Runs, ARestartFindsItsRunPastAnotherJobs) {
  MadeNodes other = launched(2);
  for (MadeNode& node : other) node.command = {"python", "eval.py"};
  const MadeNodes again = launched(2, {{"TORCHELASTIC_RESTART_COUNT", "1"}});
  EXPECT_THAT(run_sizes(followed_by(followed_by(launched(2), other, 10), again, 230)),
              ElementsAre(2, 4));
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

TEST(SlowestRank, IsNotOneThatDiedNorOneThatWaitedForIt) {
  for (const bool marks_steps : {true, false}) {
    MadeNodes nodes = launched(2);
    for (MadeNode& node : nodes) {
      node.marks_steps = marks_steps;
      node.working_s.to_ms = 120;
      node.exit_code = 1;
    }
    nodes[1].to_s = 120;
    if (marks_steps) nodes[0].last_step_s = 75;
    const Summary summary = summary_of_nodes(nodes);
    EXPECT_FALSE(summary.run.slowest_rank && summary.run.slowest_rank->stands_out) << marks_steps;
    EXPECT_THAT(kinds_in(summary), testing::Not(testing::Contains("straggler")));
  }
}

TEST(SlowestRank, IsStillNamedWhenAnotherDies) {
  MadeNodes nodes = launched(3);
  nodes[1].to_s = 150;
  nodes[2].wait_ms = 300;
  const auto slowest = summary_of_nodes(nodes).run.slowest_rank;
  EXPECT_EQ(std::pair(slowest->rank, slowest->own), std::pair(std::optional(2), 300.0));
}

TEST(Nodes, OneThatIsCutOffHasUnknownTimeAndCanStillBeTheSlowest) {
  MadeNodes nodes = launched(3);
  nodes[2].to_s = 50;
  nodes[2].is_cut_off = true;
  nodes[2].wait_ms = 300;
  const Summary summary = summary_of_nodes(nodes);
  EXPECT_EQ(summary.gpus.at(2).coverage(Metric::energy_j), 0.25);
  EXPECT_NEAR(summary.verdict.breakdown->time_s[Phase::unknown], 150, 2);
  EXPECT_NEAR(summary.verdict.breakdown->time_s.total(), 600, 1e-6);
  EXPECT_FALSE(summary.steps->energy_j_per_step);
  EXPECT_EQ(summary.run.slowest_rank->rank, 2);
  EXPECT_THAT(kinds_in(summary), testing::Contains("straggler"));

  nodes[2].is_cut_off = false;
  EXPECT_NEAR(summary_of_nodes(nodes).verdict.breakdown->time_s.total(), 450, 1e-6);
}

TEST(Nodes, OneThatWasCutOffBeforeTheOthersWereStoppedIsInThePostMortem) {
  MadeNodes nodes = launched(3);
  for (MadeNode& node : nodes) node.signal = SIGTERM;
  nodes[2].signal.reset();
  nodes[2].is_cut_off = true;
  const auto message = [](const MadeNodes& of) {
    return summary_of_nodes(of).verdict.post_mortem.value().message;
  };
  nodes[2].to_s = 50;
  EXPECT_THAT(message(nodes), HasSubstr("The tape of rank 2 on n2 stops 2 min 30 s earlier"));
  // It may only lag behind.
  nodes[2].to_s = 195;
  EXPECT_THAT(message(nodes), Not(HasSubstr("earlier")));

  MadeNode of_another_run{"other", {}};
  of_another_run.to_s = 50;
  of_another_run.is_cut_off = true;
  nodes.push_back(of_another_run);
  EXPECT_THAT(message(nodes), Not(HasSubstr("earlier")));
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

TEST(NodeSample, FindsTheOddNodesAndEstimatesTheRest) {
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

TEST(Placement, TorchrunsVariablesStandInForItsOptions) {
  const Variables elastic{
      {"PET_NNODES", "2:4"}, {"PET_RDZV_ID", "a"}, {"PET_RDZV_ENDPOINT", "worker-0:23456"}};
  const Placement place = placed(elastic, {"bash", "launch.sh"});
  EXPECT_EQ(std::tuple(place.node_count, place.job_id, place.meeting_host, place.meeting_port),
            std::tuple(2, "a", "worker-0", "23456"));
  EXPECT_EQ(placed(elastic, {"torchrun", "--nnodes=3", "t.py"}).node_count, 3);
}

// Kubeflow's variables.
MadeNodes pods(int count, int processes, const std::vector<std::string>& command) {
  MadeNodes nodes = launched(count, {{"WORLD_SIZE", std::to_string(processes)},
                                     {"PET_NNODES", std::to_string(count)},
                                     {"MASTER_ADDR", "job-master-0"}});
  for (MadeNode& node : nodes) {
    node.environment["PET_NODE_RANK"] = node.environment["RANK"];
    node.command = command;
    node.marks_steps = false;
  }
  return nodes;
}

TEST(Placement, APodsRankIsItsNodeUnlessThePodIsOneProcess) {
  const auto second = [](int processes, const std::vector<std::string>& command) {
    return placed(pods(2, processes, command)[1].environment, command);
  };
  EXPECT_TRUE(second(16, {"bash", "launch.sh"}).is_rank_a_node);
  EXPECT_TRUE(second(2, {"torchrun", "train.py"}).is_rank_a_node);
  EXPECT_EQ(second(2, {"python", "train.py", "--like", "torchrun"}).rank_count, 2);

  Variables worker = pods(2, 16, {})[0].environment;
  worker["LOCAL_RANK"] = "0";
  EXPECT_EQ(placed(worker).rank_count, 16);
}

TEST(Runs, OfPodsLackNoRankAndTakeBackAPodThatIsStartedAgain) {
  const std::vector<std::string> command{"torchrun", "train.py"};
  EXPECT_THAT(summary_of_nodes(pods(1, 8, command)).run.missing.ranks, IsEmpty());

  MadeNodes nodes = pods(3, 24, command);
  nodes[2] = nodes[1];
  nodes[1].to_s = 50;
  nodes[1].exit_code = 1;
  nodes[2].from_s = 60;
  const Summary summary = summary_of_nodes(nodes);
  EXPECT_EQ(summary.run.count, 1U);
  EXPECT_EQ(summary.run.missing.node_count, 1U);
  EXPECT_THAT(summary.run.missing.ranks, IsEmpty());
  EXPECT_FALSE(summary.run.first_failure);
  for (const NodeSummary& node : summary.nodes) EXPECT_THAT(node.ranks, IsEmpty());
}

TEST(Placement, ALocalRankIsNotTakenFromALauncherOfAnotherRank) {
  Variables rank{{"RANK", "5"}, {"WORLD_SIZE", "8"}, {"SLURM_PROCID", "1"}, {"SLURM_LOCALID", "1"}};
  EXPECT_EQ(placed(rank).local_rank, std::nullopt);
  rank["SLURM_PROCID"] = "5";
  EXPECT_EQ(placed(rank).local_rank, 1);
}

TEST(Placement, NodeListsExpand) {
  EXPECT_THAT(expand_node_list("a[08-10,7],b"), ElementsAre("a08", "a09", "a10", "a7", "b"));
  EXPECT_THAT(expand_node_list("r[1-2]n[1,3]x"), ElementsAre("r1n1x", "r1n3x", "r2n1x", "r2n3x"));
  for (const char* bad : {"a[1", "a[]", "a[3-1]", "a[x]", "a[0-4000000000]", "[0-9999][0-9999]"})
    EXPECT_THAT(expand_node_list(bad), IsEmpty()) << bad;
}

}  // namespace
}  // namespace gputape::analysis
