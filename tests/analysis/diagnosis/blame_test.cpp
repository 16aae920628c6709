#include <gmock/gmock.h>

#include <random>

#include "support/made_findings.hpp"
#include "support/torch_stacks.hpp"

namespace gputape::analysis {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// Each stack with its time in one turn of a loop.
using Turn = std::vector<std::pair<Millis, Stack>>;

PythonThread rank_thread(int rank) {
  const auto pid = static_cast<std::uint32_t>(100 + rank);
  return {pid, 1, pid, true, rank};
}

void sample_loop(MadeRun& run, TimeRange when, const Turn& turn,
                 const PythonThread& thread = rank_thread(0), Millis interval_ms = 50) {
  Millis length_ms = 0;
  for (const auto& [own_ms, stack] : turn) length_ms += own_ms;
  std::minstd_rand random(thread.pid);  // NOLINT(cert-msc51-cpp): the same in every run
  for (Millis at_ms = when.from_ms; at_ms + interval_ms <= when.to_ms; at_ms += interval_ms) {
    const Millis time_ms = at_ms + static_cast<Millis>(random()) % interval_ms;
    Millis left_ms = (time_ms - when.from_ms) % length_ms;
    const auto part = std::find_if(turn.begin(), turn.end(),
                                   [&](const auto& of) { return (left_ms -= of.first) < 0; });
    run.writer.add({time_ms, interval_ms, thread, part->second});
  }
}

// A minute of short steps.
Finding first_of_steps(double busy_pct, const Turn& turn) {
  MadeRun run(60);
  run.busy_gpu(always(busy_pct));
  sample_loop(run, {0, 60'000}, turn);
  return run.summary().verdict.findings.at(0);
}

// Busy for `busy_s` of each 10 s. The sensor shows it 200 ms late.
MadeTape::Curve busy_in_turns(double busy_s) {
  return [=](Millis time_ms) { return to_seconds((time_ms + 9800) % 10'000) < busy_s ? 95 : 0; };
}

TEST(Blame, ShortStepsNameTheLoaderAndNotTheWaitForTheGpu) {
  // The second is `if loss > 0`, and the third a poll of an event.
  for (const char* wait : {"item", "", "sleep", "run_backward"}) {
    MadeRun run(60);
    run.busy_gpu(always(70));
    sample_loop(run, {0, 60'000}, {{30, in_transform()}, {70, in_loop(45, wait)}});
    const Finding finding = only_finding(run, "input_bound");
    EXPECT_EQ(finding.location, own_frame("augment", 12));
    EXPECT_NEAR(number(finding, "waiting_pct"), 30, 3);
    const Summary summary = run.summary();
    ASSERT_EQ(summary.verdict.code.value().size(), 1U) << wait;
    EXPECT_NEAR(summary.verdict.code->front().host_pct, 30, 3);
    EXPECT_EQ(summary.verdict.code->front().idle_gpu_s, std::nullopt);
    EXPECT_THAT(summary.verdict.unchecked,
                Not(testing::Contains(testing::Field(&Unchecked::kind, "input_bound"))));
  }
}

TEST(Blame, ALoaderThatQueuedKernelsHideIsNotAccused) {
  MadeRun run(60);
  run.busy_gpu(always(97));
  sample_loop(run, {0, 60'000}, {{60, in_transform()}, {40, in_loop(45, "item")}});
  EXPECT_THAT(run.kinds(), IsEmpty());
}

TEST(Blame, BusyWorkersShowWhichTransform) {
  const Stack fetching = in_worker(
      {own_frame("augment", 12), package_frame("torch/utils/data/_utils/fetch.py", "fetch")});
  const Stack resting = in_worker({python_frame("selectors.py", "select", "poll")});
  for (const Millis busy_ms : {95, 5}) {
    MadeRun run(60);
    run.busy_gpu(always(50));
    sample_loop(run, {0, 60'000}, {{50, waiting_for_workers()}, {50, in_loop(45, "item")}});
    sample_loop(run, {0, 60'000}, {{busy_ms, fetching}, {100 - busy_ms, resting}},
                {200, 100, 200, true, 0});
    EXPECT_EQ(
        only_finding(run, "input_bound").location,
        busy_ms > 50 ? own_frame("augment", 12) : own_frame("train", 40, "DataLoader.__next__"));
  }
}

TEST(Blame, ALoggerInShortStepsIsGivenAsHostTime) {
  const Finding finding =
      first_of_steps(50, {{5, in_transform()},
                          {45, below_loop(46, {own_frame("log_metrics", 32, "sleep")})},
                          {50, in_loop(45, "item")}});
  EXPECT_EQ(finding.kind, "gpu_waiting");
  EXPECT_EQ(finding.location, own_frame("log_metrics", 32, "sleep"));
  EXPECT_THAT(finding.message,
              testing::AllOf(HasSubstr("The host spent 4"), Not(HasSubstr("waited at"))));
  EXPECT_THAT(finding.advice, HasSubstr("Log less often"));
}

TEST(Blame, APythonLoopIsNamedWithOrWithoutAKnownWait) {
  const Stack body = below_loop(42, {own_frame("forward", 21)});
  const Stack head = below_loop(42, {own_frame("forward", 20)});
  for (const Turn& turn :
       {Turn{{40, body}, {10, head}, {50, in_loop(45, "item")}},
        Turn{{40, body}, {10, head}, {50, in_loop(45, "")}}, Turn{{100, body}}}) {
    const Finding finding = first_of_steps(50, turn);
    EXPECT_EQ(finding.location, own_frame("forward", 21));
    EXPECT_THAT(finding.advice, HasSubstr("Python loops"));
  }
}

TEST(Blame, OfTwoCallsThatCouldEachBeTheWaitNeitherIsNamed) {
  const Finding finding =
      first_of_steps(50, {{50, in_loop(44, "solve")}, {50, in_loop(48, "step")}});
  EXPECT_EQ(finding.location, std::nullopt);
  EXPECT_THAT(finding.advice, testing::AllOf(HasSubstr("train.py:44"), HasSubstr("train.py:48"),
                                             HasSubstr("cannot tell which")));
}

TEST(Blame, WaitsForTheGpuNeverExceedItsWork) {
  const Stack comprehension =
      below_loop(41, {own_frame("<listcomp>", 7), own_frame("get_batch", 7)});
  EXPECT_EQ(first_of_steps(46, {{54, comprehension}, {46, in_loop(45, "sleep")}}).location,
            own_frame("get_batch", 7));
  // `.to()` also converts on the CPU.
  const Finding converting =
      first_of_steps(28, {{72, in_loop(41, "to")}, {28, in_loop(45, "item")}});
  EXPECT_EQ(converting.location, own_frame("train", 41, "to"));
  EXPECT_THAT(converting.advice, HasSubstr("not just waiting for the GPU"));
  EXPECT_EQ(first_of_steps(43, {{57, below_loop(41, {own_frame("fetch", 9, "sleep")})},
                                {43, in_loop(45, "sleep")}})
                .location,
            own_frame("fetch", 9, "sleep"));
  // However long it is, as when the GPU's own kernels have gaps.
  EXPECT_EQ(first_of_steps(50, {{100, in_loop(45, "item")}}).location, std::nullopt);
}

TEST(Blame, OfTwoCausesTheLargerIsNamedAndTheOtherMentioned) {
  const Finding finding =
      first_of_steps(30, {{44, below_loop(41, {own_frame("get_batch", 7, "sorted")})},
                          {26, below_loop(46, {own_frame("log_metrics", 32, "recv")})},
                          {30, in_loop(45, "item")}});
  EXPECT_EQ(finding.location.value().function, "get_batch");
  EXPECT_THAT(finding.message, HasSubstr("The next largest share is at log_metrics (train.py:32)"));
}

TEST(Blame, RanksThatWaitInTheirBackwardPassAreNotTheCause) {
  const Stack backward = below_loop(
      43, {package_frame("torch/autograd/graph.py", "_engine_run_backward", "run_backward"),
           package_frame("torch/_tensor.py", "backward")});
  MadeRun run(60);
  for (int rank = 0; rank < 3; ++rank) {
    run.holders(run.busy_gpu(always(45)).source, {{rank_thread(rank).pid, 50'000, true, ""}});
    sample_loop(run, {0, 60'000},
                {{55, rank == 1 ? in_transform() : backward}, {45, in_loop(45, "item")}},
                rank_thread(rank));
  }
  const Finding finding = only_finding(run, "input_bound");
  EXPECT_THAT(finding.waited_for.ranks, ElementsAre(1));
  EXPECT_NEAR(number(finding, "waiting_pct"), 55, 4);
  EXPECT_EQ(run.summary().verdict.code.value().at(0).frame.function, "augment");
}

TEST(Blame, ALoaderThatComputesIsNeverSaidToSleepAndIsToldToGetWorkers) {
  for (const double wanted_cores : {0.0, 1.0}) {
    MadeRun run(60);
    run.job.cpus = 2;
    run.busy_gpu(always(50));
    run.host_rate(Metric::job_cpu_s, 0.2);
    run.host_rate(Metric::job_cpu_wait_s, wanted_cores);
    sample_loop(run, {0, 60'000}, {{50, in_transform()}, {50, in_loop(45, "item")}});
    EXPECT_THAT(only_finding(run, "input_bound").advice,
                testing::AllOf(HasSubstr("num_workers"), Not(HasSubstr("sleeps"))));
  }
}

TEST(Blame, AThreadThatPrefetchesIsNamedAndAnIdleOneIsNot) {
  const Stack getting = below_loop(
      40, {python_frame("threading.py", "wait", "acquire"), python_frame("queue.py", "get")});
  for (const char* call : {"sum", "sleep"}) {
    MadeRun run(60);
    run.busy_gpu(always(20));
    sample_loop(run, {0, 60'000}, {{80, getting}, {20, in_loop(45, "item")}});
    sample_loop(run, {0, 60'000}, {{100, {own_frame("decode", 4, call)}}}, {100, 1, 5, false, 0});
    EXPECT_EQ(only_finding(run, "gpu_waiting").location.value().function,
              std::string(call) == "sum" ? "decode" : "train");
  }
}

TEST(Blame, AHeartbeatDoesNotTakeTheMainThreadsPlace) {
  MadeRun run(60);
  run.busy_gpu(always(20));
  sample_loop(run, {0, 60'000}, {{100, below_loop(41, {own_frame("fetch", 9, "recv")})}});
  sample_loop(run, {0, 60'000},
              {{5, {own_frame("beat", 3, "sum")}}, {95, {own_frame("beat", 4, "sleep")}}},
              {100, 1, 5, false, 0});
  EXPECT_EQ(only_finding(run, "gpu_waiting").location.value().function, "fetch");
}

TEST(Blame, OneLongPauseIsAHintWithItsLine) {
  MadeRun run(30);
  run.busy_gpu(during(10, 19, 0, 95));
  sample_loop(run, {0, 30'000},
              {{10'000, in_loop(45, "item")},
               {9000, below_loop(60, {own_frame("evaluate", 7)})},
               {11'000, in_loop(45, "item")}});
  const Finding finding = only_finding(run, "gpu_waiting");
  EXPECT_EQ(finding.severity, Severity::hint);
  EXPECT_EQ(finding.location, own_frame("evaluate", 7));
}

TEST(Blame, AFewSamplesNameNothing) {
  MadeRun run(60);
  run.busy_gpu(always(50));
  sample_loop(run, {0, 60'000}, {{100, in_transform()}}, rank_thread(0), 8000);
  EXPECT_EQ(only_finding(run, "gpu_waiting").location, std::nullopt);
  EXPECT_THAT(run.summary().verdict.code.value(), IsEmpty());
}

TEST(Blame, ACheckpointIsNamedFromItsPausesAlone) {
  MadeRun run(67);
  run.busy_gpu(busy_in_turns(7));
  sample_loop(run, {0, 67'000}, {{7000, in_loop(45, "item")}, {3000, in_save()}});
  const Finding finding = only_finding(run, "periodic_stall");
  EXPECT_EQ(finding.location, own_frame("keep", 25, "torch.save"));
  EXPECT_THAT(finding.message,
              HasSubstr("For 100% of the idle time, the GPU waited at keep (train.py:25)"));
  EXPECT_THAT(finding.advice, HasSubstr("Save less often"));
  EXPECT_NEAR(run.summary().verdict.code.value().at(0).idle_gpu_s.value(), 18, 1);
}

TEST(Blame, PausesInTheLoaderAreInputBound) {
  MadeRun run(67);
  run.busy_gpu(busy_in_turns(7));
  sample_loop(run, {0, 67'000}, {{7000, in_loop(45, "item")}, {3000, waiting_for_workers()}});
  EXPECT_THAT(only_finding(run, "input_bound").advice, HasSubstr("persistent_workers"));
}

TEST(Blame, TheRankThatSavesIsNamedAndNotThoseThatWaitForIt) {
  MadeRun run(67);
  for (int rank = 0; rank < 4; ++rank) {
    run.holders(run.busy_gpu(busy_in_turns(7)).source, {{rank_thread(rank).pid, 50'000, true, ""}});
    sample_loop(run, {0, 67'000},
                {{7000, in_loop(45, "item")}, {3000, rank == 2 ? in_save() : in_barrier()}},
                rank_thread(rank));
  }
  const Finding finding = only_finding(run, "periodic_stall");
  EXPECT_EQ(finding.location.value().function, "keep");
  EXPECT_THAT(finding.waited_for.ranks, ElementsAre(2));
  EXPECT_THAT(finding.waited_for.gpus, ElementsAre(2));
}

TEST(Blame, ASlowStartNamesTheImport) {
  MadeRun run(60);
  run.busy_gpu(during(25, 60, 95));
  Stack second = in_import();
  second.back().line = 4;
  sample_loop(run, {0, 25'000}, {{60, in_import()}, {40, second}});
  sample_loop(run, {25'000, 60'000}, {{100, in_loop(45, "item")}});
  const Finding finding = only_finding(run, "slow_start");
  EXPECT_EQ(finding.location, own_frame("<module>", 3, "import"));
  EXPECT_THAT(
      finding.message,
      HasSubstr("100% of its time on imports, with the largest part at <module> (train.py:3)"));
  EXPECT_THAT(finding.advice, HasSubstr("importtime"));
}

TEST(Blame, AServerThatWaitsForRequestsIsOnlyAHint) {
  const Finding finding = first_of_steps(
      40, {{60, below_loop(60, {python_frame("selectors.py", "select", "poll"),
                                python_frame("asyncio/base_events.py", "_run_once")})},
           {40, in_loop(45, "tolist")}});
  EXPECT_EQ(finding.severity, Severity::hint);
  EXPECT_THAT(finding.advice, HasSubstr("request"));
}

TEST(Blame, NeitherALauncherNorAScriptThatStartsTheGpusProgramIsAccused) {
  MadeRun run(60);
  run.holders(run.busy_gpu(always(50)).source, {{777, 50'000, true, "solver"}});
  sample_loop(run, {0, 60'000}, {{100, in_loop(45, "sleep")}}, {100, 1, 100, true});
  EXPECT_EQ(only_finding(run, "gpu_waiting").location, std::nullopt);
  EXPECT_EQ(run.summary().verdict.code.has_value(), false);
}

TEST(Blame, ALauncherThatWasSeenOnlyImportingIsNoRank) {
  MadeRun run(60);
  run.busy_gpu(always(50));
  sample_loop(run, {0, 60'000}, {{100, in_import()}}, {1, 0, 1, true});
  sample_loop(run, {0, 60'000}, {{50, in_transform()}, {50, in_loop(45, "item")}});
  EXPECT_EQ(run.summary().verdict.code.value().size(), 1U);
}

TEST(Blame, FollowsTheThreadThatTrainsWhileTheMainOneWaitsForIt) {
  MadeRun run(60);
  run.busy_gpu(always(50));
  sample_loop(
      run, {0, 60'000},
      {{100, {python_frame("threading.py", "join", "acquire"), own_frame("<module>", 99)}}});
  sample_loop(run, {0, 60'000}, {{50, in_transform()}, {50, in_loop(45, "item")}},
              {100, 1, 5, false, 0});
  EXPECT_EQ(only_finding(run, "input_bound").location, own_frame("augment", 12));
}

TEST(Blame, StacksOverruleMarksThatTakeALoggerForTheLoader) {
  const Stack logging = below_loop(46, {own_frame("log_metrics", 32, "sleep")});
  for (const bool is_loading : {true, false}) {
    MadeRun run(60);
    run.busy_gpu(always(50));
    run.steps({0, 60'000}, 50, 50);
    sample_loop(run, {0, 60'000},
                {{50, is_loading ? in_transform() : logging}, {50, in_loop(45, "item")}});
    EXPECT_EQ(
        only_finding(run, is_loading ? "input_bound" : "gpu_waiting").location.value().function,
        is_loading ? "augment" : "log_metrics");
  }
}

}  // namespace
}  // namespace gputape::analysis
