#include <gmock/gmock.h>

#include "analysis/diagnosis/diagnosis.hpp"
#include "analysis/diagnosis/post_mortem/post_mortem.hpp"
#include "analysis/diagnosis/rules/hang/hang_rule.hpp"
#include "support/made_findings.hpp"
#include "support/made_stacks.hpp"

namespace gputape::analysis {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr double kWorkS = 20;

MadeTape::Curve working_then(double later_pct) { return during(-1, kWorkS, 90, later_pct); }
Course training_then(Course later) { return until(kWorkS, training(), std::move(later)); }

// Three ranks that work, and then rank 1 goes its own way while the others stand in a collective.
StackedNode parted(double length_s, const Course& odd, double others_pct = 0) {
  StackedNode node(length_s);
  for (int rank = 0; rank < 3; ++rank) {
    node.rank(rank, training_then(rank == 1 ? odd : staying(in_collective())),
              working_then(rank == 1 ? 0 : others_pct));
  }
  return node;
}

StackedNode lone(double length_s, Course later) {
  StackedNode node(length_s);
  node.rank(std::nullopt, training_then(std::move(later)), working_then(0));
  return node;
}

std::optional<Finding> hang_in(const std::vector<Finding>& findings) {
  const Finding* found = finding_of(findings, "hang");
  return found != nullptr ? std::optional(*found) : std::nullopt;
}

std::optional<Finding> warning_of(StackedNode node) {
  node.has_ended = false;
  TapeSet tapes = tape_set(node.reader());
  tapes.note_running(0);
  return hang_in(urgent_findings(tapes, tapes.span()));
}

Verdict verdict_of(const StackedNode& node) {
  TapeSet tapes = tape_set(node.reader());
  return summarize(tapes).verdict;
}

StackedNode impatient(StackedNode node) {
  node.job.hang_after_s = 5;
  return node;
}

// At `away` in one sample of so many.
Course mostly(const Stack& home, const Stack& away, Millis one_in) {
  return [=](Millis time_ms) { return time_ms / 500 % one_in == 0 ? away : home; };
}

std::function<bool(Millis)> every(Millis period_ms) {
  return [=](Millis time_ms) { return time_ms % period_ms == 0; };
}

Stack in_threading(const std::string& function, int line = 9) {
  return in_train(line, "acquire", {{"/usr/lib/python3.11/threading.py", function, 1119}});
}

void mark_steps(StackedNode& node, int rank) {
  MarkBatch batch{static_cast<std::uint32_t>(100 + rank), rank, 0, {}};
  for (std::int64_t second = 0; second <= 20; ++second) {
    if (second > 0) batch.marks.push_back({second * 1'000'000, client::MarkKind::step_end, 1, ""});
    batch.marks.push_back({second * 1'000'000, client::MarkKind::step_begin, 1, ""});
  }
  node.marks.push_back(batch);
}

TEST(StackHang, NamesTheOddRankItsLineAndWhereTheOthersAre) {
  const Finding found = warning_of(parted(60, staying(asleep()))).value();
  EXPECT_THAT(found.message,
              HasSubstr("The others waited for rank 1 (GPU 1). Rank 1 stood at train "
                        "(train.py:12), in sleep; ranks 0, 2 at train (train.py:30), in "
                        "torch.all_reduce."));
  EXPECT_THAT(found.advice, HasSubstr("`gputape stacks TAPE`"));
  EXPECT_THAT(found.advice, HasSubstr("`ncclras`"));
  EXPECT_EQ(found.location.value().line, 12);
  EXPECT_THAT(found.waited_for.ranks, ElementsAre(1));
  EXPECT_EQ(found.stacks.at(0).frames, asleep());
  EXPECT_NEAR(number(found, "start_s"), kWorkS, 1);
}

TEST(StackHang, TakesLongerForALoneProcessAndAsLongAsTheUserSays) {
  EXPECT_FALSE(warning_of(parted(45, staying(asleep()))));
  EXPECT_FALSE(warning_of(lone(310, staying(asleep()))));
  EXPECT_EQ(warning_of(lone(325, staying(asleep()))).value().location.value().line, 12);
  EXPECT_FALSE(warning_of(impatient(lone(24, staying(asleep())))));
  EXPECT_TRUE(warning_of(impatient(lone(26, staying(asleep())))));
  EXPECT_EQ(verdict_of(impatient(lone(26, staying(asleep())))).post_mortem.value().cause, "hang");
  for (const double others_pct : {0.0, StackedNode::kSpinning}) {
    StackedNode patient = parted(200, staying(asleep()), others_pct);
    patient.job.hang_after_s = 600;
    EXPECT_FALSE(warning_of(patient));
    EXPECT_TRUE(warning_of(impatient(parted(28, staying(asleep()), others_pct))));
  }
}

TEST(StackHang, IsFoundInARendezvousBeforeAnyGpu) {
  StackedNode node(40);
  node.rank(0, staying(in_collective(5, "init_process_group")));
  node.rank(1, staying(in_train(3, "acquire")));
  const Finding found = warning_of(node).value();
  EXPECT_THAT(found.waited_for.ranks, ElementsAre(1));
  EXPECT_FALSE(found.at_stake_gpu_s);
}

TEST(StackHang, IsNotHiddenByPolling) {
  const Stack looking = in_train(11, "stat", {{"<frozen genericpath>", "exists", 19}});
  StackedNode node = parted(100, mostly(asleep(), looking, 45));
  const Stack agent{{torch_file("distributed/run.py"), "main", 9, "sleep"}};
  const Stack polling{{torch_file("distributed/run.py"), "main", 10, "poll"}};
  node.threads.push_back({{1, 0, 1, true}, mostly(agent, polling, 10)});
  EXPECT_NEAR(number(warning_of(node).value(), "start_s"), kWorkS, 3);
}

TEST(StackHang, ShowsTheWorkerThatALoaderWaitsFor) {
  StackedNode node = impatient(lone(40, mostly(in_loader(), in_loader({}), 7)));
  const Frame loop{torch_file("utils/data/_utils/worker.py"), "_worker_loop", 300};
  node.threads.push_back(
      {{200, 100, 200, true}, staying({{"/home/ada/data.py", "__getitem__", 8, "acquire"}, loop})});
  const Finding found = warning_of(node).value();
  EXPECT_THAT(found.message, HasSubstr("a loader's worker at __getitem__ (data.py:8)"));
  EXPECT_THAT(found.advice, HasSubstr("dead or deadlocked"));
  node.threads.front().thread.rank = node.threads.back().thread.rank = 3;
  EXPECT_THAT(warning_of(node).value().message, HasSubstr("worker of rank 3 at __getitem__"));
  node.threads.back().course = [&](Millis time_ms) { return Stack{training()(time_ms)[0], loop}; };
  EXPECT_FALSE(warning_of(node));
}

TEST(StackHang, IsABusyLoopOnlyWhileOthersWaitForIt) {
  const Course spinning = mostly(in_train(11), in_train(12), 3);
  StackedNode waited_for = impatient(parted(40, spinning));
  StackedNode alone = impatient(lone(40, spinning));
  waited_for.cores = alone.cores = always(1);
  EXPECT_THAT(warning_of(waited_for).value().waited_for.ranks, ElementsAre(1));
  EXPECT_FALSE(warning_of(alone));
}

TEST(StackHang, NamesARankThatEndedWithoutTheOthers) {
  const Finding found = warning_of(parted(60, staying({}))).value();
  EXPECT_THAT(found.waited_for.ranks, ElementsAre(1));
  EXPECT_THAT(found.message, HasSubstr("Rank 1 had ended, last seen at train"));
}

TEST(StackHang, IsNoWaitForARequestOrTheUser) {
  const Frame select{"/usr/lib/python3.11/selectors.py", "select", 415};
  const Stack serving =
      in_train(9, "poll", {select, {"/usr/lib/python3.11/socketserver.py", "serve_forever", 233}});
  const Stack debugged = in_train(9, "input", {{"/usr/lib/python3.11/pdb.py", "_cmdloop", 330}});
  for (const Stack& stack : {serving, debugged, in_train(9, "input")}) {
    EXPECT_FALSE(warning_of(impatient(lone(60, staying(stack)))));
    EXPECT_FALSE(warning_of(impatient(parted(60, staying(stack), StackedNode::kSpinning))));
  }
  StackedNode threaded = impatient(lone(60, staying(asleep())));
  threaded.threads.push_back({{100, 1, 7, false}, staying(serving)});
  EXPECT_FALSE(warning_of(threaded));
}

TEST(StackHang, IsNoStillStackThatMovesDataOrComputes) {
  StackedNode downloading = impatient(parted(60, staying(in_train(9, "read"))));
  downloading.read_mib_per_s = always(0.2);
  EXPECT_FALSE(warning_of(downloading));
  downloading.read_mib_per_s = during(0, 45, 0.2);
  EXPECT_NEAR(number(warning_of(downloading).value(), "start_s"), 46, 2);

  const Stack waiting = in_train(9, "waitpid", {{"/usr/lib/python3.11/subprocess.py", "wait", 9}});
  for (const Stack& stack : {in_train(9, "svd"), waiting}) {
    for (const double others_pct : {0.0, StackedNode::kSpinning}) {
      StackedNode node = impatient(parted(60, staying(stack), others_pct));
      EXPECT_TRUE(warning_of(node));
      node.cores = always(1);
      EXPECT_FALSE(warning_of(node));
    }
  }
  StackedNode unmetered = impatient(lone(60, staying(in_train(9, "svd"))));
  unmetered.cores = during(0, 0, 0, std::nullopt);
  EXPECT_FALSE(warning_of(unmetered));
}

TEST(StackHang, IsNoLauncherWhoseChildWorksOutOfSight) {
  StackedNode node(60);
  node.rank(std::nullopt,
            staying(in_train(9, "waitpid", {{"/usr/lib/python3.11/subprocess.py", "wait", 9}})));
  EXPECT_FALSE(warning_of(impatient(node)));
}

TEST(StackHang, IsNoLoopOfRequests) {
  StackedNode node = lone(
      340, staying(in_train(9, "recv_into", {{"/usr/lib/python3.11/socket.py", "readinto", 7}})));
  node.cores = always(0.002);
  EXPECT_FALSE(warning_of(node));
  node.cores = always(0);
  EXPECT_TRUE(warning_of(node));
}

TEST(StackHang, IsNoRankThatKeepsPrintingWhateverGpusAndMarksShow) {
  for (const double others_pct : {0.0, StackedNode::kSpinning}) {
    for (const double length_s : {56.0, 74.0, 99.0}) {
      StackedNode node = parted(length_s, staying(asleep()), others_pct);
      for (int rank = 0; rank < 3 && length_s > 90; ++rank) mark_steps(node, rank);
      EXPECT_TRUE(warning_of(node));
      for (const Millis period_ms : {2000, 25'000}) {
        node.threads[1].writes = every(period_ms);
        EXPECT_FALSE(warning_of(node)) << others_pct << " " << length_s << " " << period_ms;
      }
      node.threads[1].writes = every(2000);
      EXPECT_FALSE(hang_in(verdict_of(node).findings));
    }
  }
}

TEST(StackHang, BeginsWhenThePrintingEndsAndIsNotHiddenByOneLineOrAHeartbeat) {
  StackedNode node = parted(100, staying(asleep()));
  node.threads[1].writes = [](Millis time_ms) { return time_ms <= 50'000; };
  EXPECT_NEAR(number(warning_of(node).value(), "start_s"), 50, 1);
  node.threads[1].writes = [](Millis time_ms) { return time_ms <= 21'000 || time_ms == 90'000; };
  EXPECT_NEAR(number(hang_in(verdict_of(node).findings).value(), "start_s"), kWorkS, 1);
  node.threads[1].writes = [](Millis time_ms) { return time_ms == 60'000; };
  EXPECT_TRUE(warning_of(node));

  // The main thread only waits, so a heartbeat that was once caught at its print leads.
  StackedNode beating = impatient(lone(100, staying(in_train(5, "acquire"))));
  const Course beat = [](Millis time_ms) {
    return time_ms == 30'000 ? in_train(7, "print") : asleep(8);
  };
  beating.threads.push_back({{100, 1, 7, false}, beat, every(1000)});
  EXPECT_TRUE(warning_of(beating));
}

TEST(StackHang, NamesTheThreadThatIsJoinedAndTakesItsPrintingForLife) {
  const Stack exiting{{"/usr/lib/python3.11/threading.py", "_shutdown", 9, "acquire"}};
  for (const Stack& waiting : {in_threading("join"), exiting}) {
    StackedNode node = impatient(lone(40, staying(waiting)));
    node.threads.push_back({{100, 1, 7, false}, staying(asleep(8)), every(1000)});
    node.threads.push_back({{100, 1, 8, false}, staying(in_train(5, "acquire"))});
    node.threads.push_back({{100, 1, 9, false}, staying(in_threading("wait", 6))});
    EXPECT_EQ(warning_of(node).value().location.value().line, 5);
    EXPECT_EQ(verdict_of(node).post_mortem.value().stacks.at(0).frames, in_train(5, "acquire"));
    node.threads[2].writes = every(2000);
    EXPECT_FALSE(warning_of(node));
    node.threads.erase(node.threads.begin() + 2, node.threads.end());
    EXPECT_EQ(warning_of(node).has_value(), waiting == exiting);
  }
}

TEST(StackHang, IsSureOfALoneGpusSpinOnlyLateOrWhenAsked) {
  const auto spinning = [](double length_s) {
    StackedNode node(length_s);
    node.rank(std::nullopt, training_then(staying(in_train(9, "item"))),
              working_then(StackedNode::kSpinning));
    return node;
  };
  StackedNode node = spinning(80);
  EXPECT_FALSE(warning_of(node));
  EXPECT_TRUE(warning_of(impatient(node)));
  EXPECT_TRUE(warning_of(spinning(1900)));
  const Finding killed = hang_in(verdict_of(node).findings).value();
  EXPECT_EQ(killed.severity, Severity::trouble);
  EXPECT_THAT(killed.advice, testing::Not(HasSubstr("collective")));
  node.threads[0].writes = every(1000);
  EXPECT_FALSE(warning_of(impatient(node)));
  node.threads.clear();
  EXPECT_THAT(warning_of(node).value().advice, testing::Not(HasSubstr("gputape stacks")));
}

TEST(StackHang, IsNotHiddenByOneHighReadingOfMemory) {
  StackedNode node = impatient(lone(34, staying(asleep())));
  node.rss_mib = during(29.9, 30.1, 700, 657);
  EXPECT_NEAR(number(warning_of(node).value(), "start_s"), kWorkS, 1);
  node.rss_mib = [](Millis time_ms) { return 657 + 2 * to_seconds(time_ms); };
  EXPECT_FALSE(warning_of(node));
}

TEST(StackHang, IsAFindingOfEveryJobThatWasStoppedForIt) {
  StackedNode busy = impatient(parted(41, staying(asleep())));
  busy.read_mib_per_s = during(20, 38, 1);
  EXPECT_FALSE(hang_in(verdict_of(busy).findings));
  busy.events = {{40'000, "warning", kHost, "hang: So."}, {40'000, "hang_stop", kHost, "stopped"}};
  EXPECT_EQ(hang_in(verdict_of(busy).findings).value().stacks.at(0).frames, asleep());
  busy.threads.clear();
  EXPECT_EQ(hang_in(verdict_of(busy).findings).value().message, "So.");

  StackedNode brief(7);
  brief.rank(0, staying(asleep()));
  brief.events = {{6000, "hang_stop", kHost, "stopped"}};
  EXPECT_EQ(hang_in(verdict_of(impatient(brief)).findings).value().stacks.at(0).frames, asleep());
}

TEST(StackHang, ComesFirstInTheReport) {
  StackedNode node(100);
  node.rank(0, until(90, training(), staying(asleep())), during(60, 90, 90));
  TapeSet tapes = tape_set(impatient(node).reader());
  const Summary summary = summarize(tapes);
  ASSERT_NE(finding_of(summary.verdict.findings, "slow_start"), nullptr);
  EXPECT_EQ(summary.verdict.findings.front().kind, "hang");
}

TEST(StackHang, IsNoRankThatMovesWhateverGpusAndMarksShow) {
  for (const double others_pct : {0.0, StackedNode::kSpinning}) {
    for (const bool moves : {false, true}) {
      StackedNode node = parted(100, moves ? training() : staying(asleep()), others_pct);
      for (int rank = 0; rank < 3; ++rank) mark_steps(node, rank);
      EXPECT_EQ(warning_of(node).has_value(), !moves);
      EXPECT_EQ(hang_in(verdict_of(node).findings).has_value(), !moves);
    }
  }
}

TEST(StackHang, IsNoStillStackWhileAGpuWorksNowAndThenOrIsNotRead) {
  StackedNode node = impatient(lone(60, staying(in_loader())));
  node.gpus[0].second = [](Millis time_ms) { return time_ms % 4000 == 0 ? 3 : 0; };
  EXPECT_FALSE(warning_of(node));
  node.gpus[0].second = during(-1, kWorkS, 90, std::nullopt);
  EXPECT_FALSE(warning_of(node));
}

TEST(StackHang, IsNoPauseThatTheJobCameOutOf) {
  StackedNode resumed = impatient(lone(41, until(40, staying(asleep()), training())));
  EXPECT_FALSE(warning_of(resumed));
  StackedNode succeeded = impatient(lone(40, staying(asleep())));
  succeeded.job.signal.reset();
  succeeded.job.exit_code = 0;
  EXPECT_FALSE(hang_in(verdict_of(succeeded).findings));
  StackedNode crashed = impatient(lone(50, until(40, staying(asleep()), training())));
  crashed.gpus[0].second = during(kWorkS, 40, 0, 90);
  EXPECT_FALSE(hang_in(verdict_of(crashed).findings));
  StackedNode suspended =
      impatient(lone(60, until(22, staying(asleep()), until(58, staying({}), staying(asleep())))));
  EXPECT_FALSE(warning_of(suspended));
}

TEST(StackHang, KeepsItsStacksThroughTheShutdownThatFollows) {
  const Course exiting = until(75, staying({{"/usr/lib/python3.11/threading.py", "_shutdown", 9}}));
  for (const bool was_stopped : {false, true}) {
    StackedNode node = parted(80, staying(asleep()));
    for (auto& thread : node.threads) thread.course = until(70, thread.course, exiting);
    node.cores = during(70, 80, 2, 0.02);
    if (was_stopped) node.events = {{69'500, "hang_stop", kHost, "stopped"}};
    const Verdict verdict = verdict_of(node);
    EXPECT_NEAR(number(hang_in(verdict.findings).value(), "duration_s"), 49, 1.5);
    EXPECT_EQ(verdict.post_mortem.value().cause, "hang");
    EXPECT_EQ(verdict.post_mortem->stacks.at(0).frames, asleep());
    EXPECT_EQ(verdict.post_mortem->stacks.at(1).frames, in_collective());
  }
}

TEST(StackHang, IsDatedOnATapeThatIsReadThroughItsRollups) {
  for (const double from_s : {7150.0, 3000.0}) {
    StackedNode node(7200);
    node.rank(0, until(from_s, training(), staying(in_collective())), during(-1, from_s, 90));
    node.rank(1, until(from_s, training(), staying(asleep())), during(-1, from_s, 90));
    EXPECT_NEAR(number(hang_in(verdict_of(node).findings).value(), "start_s"), from_s, 20);
  }
}

class TwoNodes : public testing::Test {
 protected:
  TapeSet tapes_with(const Course& last_rank) {
    std::vector<StackedNode> nodes(2, StackedNode(70));
    nodes[1].host = "node2";
    for (int rank = 0; rank < 4; ++rank) {
      const Course waiting = staying(in_collective(30, "all_reduce", rank < 2 ? "/a" : "/b"));
      nodes[rank < 2 ? 0 : 1].rank(rank, training_then(rank == 3 ? last_rank : waiting),
                                   working_then(rank == 3 ? 0 : StackedNode::kSpinning));
    }
    return tape_set(nodes[0].reader(), nodes[1].reader());
  }
};

TEST_F(TwoNodes, PutTheOddRankFirstInTheFindingAndThePostMortem) {
  TapeSet tapes = tapes_with(staying(asleep()));
  const Verdict verdict = summarize(tapes).verdict;
  EXPECT_THAT(hang_in(verdict.findings).value().message,
              HasSubstr("Rank 3 on node2 stood at train (train.py:12), in sleep; ranks 0-2 on 2 "
                        "nodes at train (train.py:30)"));
  EXPECT_THAT(verdict.post_mortem.value().at_fault.ranks, ElementsAre(3));
  EXPECT_EQ(verdict.post_mortem->stacks.size(), 2);
}

TEST_F(TwoNodes, AreBothAskedWhereOnlyOneIsExamined) {
  for (const bool moves : {false, true}) {
    TapeSet all = tapes_with(moves ? training() : staying(asleep()));
    TapeSet examined = all.of_hosts({"node1"});
    const MarkSummary marks;
    DiagnosisInput run(examined, marks, all.span(), 400, find_hang);
    EXPECT_THAT(run.hang.value().finding.waited_for.ranks, IsEmpty());
    reconsider_hang(run, all);
    ASSERT_EQ(run.hang.has_value(), !moves);
    if (run.hang) {
      EXPECT_THAT(run.hang->finding.waited_for.ranks, ElementsAre(3));
    }
  }
}

TEST(PostMortemStacks, AreWhereTheRanksWereBeforeTheirShutdownOrTheCut) {
  const Stack exiting{{"/usr/lib/python3.11/threading.py", "_shutdown", 9}};
  for (const bool has_ended : {true, false}) {
    StackedNode node = parted(23, until(21, staying(in_train(77)), staying(exiting)));
    node.has_ended = has_ended;
    const PostMortem found = verdict_of(node).post_mortem.value();
    EXPECT_NE(found.cause, "hang");
    ASSERT_EQ(found.stacks.size(), 2);
    EXPECT_EQ(found.stacks[0].frames, in_train(77));
    EXPECT_EQ(found.stacks[1].processes.size(), 2);
  }
}

}  // namespace
}  // namespace gputape::analysis
