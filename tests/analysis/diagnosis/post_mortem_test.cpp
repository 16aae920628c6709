#include <gmock/gmock.h>

#include <csignal>

#include "support/made_run.hpp"

namespace gputape::analysis {
namespace {

struct Failure {
  std::optional<int> exit_code;
  std::optional<int> signal;
  double held_mib = 50'000;
  std::optional<Event> event;
  std::optional<std::int64_t> oom_kills = 0;
  double rss_mib = 1000;
  std::optional<int> stop_signal = std::nullopt;
};

std::string_view cause_of(const Failure& failure) {
  MadeRun run(100);
  run.busy_gpu(always(95));
  run.memory(1, during(95, 99, failure.held_mib, 30'000));
  run.constant(kHost, Metric::job_rss_mib, failure.rss_mib);
  run.job.exit_code = failure.exit_code;
  run.job.signal = failure.signal;
  run.job.stop_signal = failure.stop_signal;
  run.job.oom_kills = failure.oom_kills;
  run.job.memory_limit_mib = 16'000;
  if (failure.event) run.writer.write(*failure.event);
  const auto found = run.summary().verdict.post_mortem;
  return found ? found->cause : "none";
}

TEST(PostMortem, BlamesGpuMemoryOnlyIfItWasNearlyFullAndTheJobFailedByItself) {
  EXPECT_EQ(cause_of({1, {}, 79'000, {}}), "gpu_memory");
  EXPECT_EQ(cause_of({{}, SIGABRT, 79'000, {}}), "gpu_memory");
  EXPECT_EQ(cause_of({1, {}, 50'000, {}}), "unknown");
  EXPECT_EQ(cause_of({{}, SIGSEGV, 79'000, {}}), "unknown");
  EXPECT_EQ(cause_of({{}, SIGTERM, 79'000, {}}), "neither");
  EXPECT_EQ(cause_of({128 + SIGINT, {}, 79'000, {}}), "neither");
  EXPECT_EQ(cause_of({{}, SIGKILL, 79'000, {}}), "neither");
  EXPECT_EQ(cause_of({0, {}, 79'000, {}}), "none");
}

TEST(PostMortem, TakesASignalThatTheJobTurnedIntoAnExitCodeAsAStop) {
  EXPECT_EQ(cause_of({1, {}, 79'000, {}, 0, 1000, SIGTERM}), "neither");
}

TEST(PostMortem, TakesMemoryThatWasClaimedAtOnceForNoSignOfRunningOut) {
  for (const auto& [jump_s, before_mib] : {std::pair{2, 500}, {58, 15'000}}) {
    MadeRun run(60);
    run.job.exit_code = 1;
    run.busy_gpu(always(95));
    run.memory(1, during(jump_s, 60, 74'000, before_mib));
    EXPECT_EQ(run.summary().verdict.post_mortem->cause, "unknown");
  }
}

TEST(PostMortem, IsOfTheRankThatFailedAndNotOfTheFullestGpu) {
  MadeRun run(60);
  run.job.exit_code = 1;
  for (const int rank : {0, 1}) {
    const SourceId source = run.busy_gpu(always(95)).source;
    run.holders(source, {{static_cast<std::uint32_t>(100 + rank), 50'000, true, "python"}});
    run.steps({0, 57'000}, 1, 99, rank);
  }
  run.memory(1, during(57, 60, 79'000, 60'000));
  run.memory(2, during(0, 57, 30'000));
  const PostMortem found = run.summary().verdict.post_mortem.value();
  EXPECT_EQ(found.cause, "unknown");
  EXPECT_THAT(found.at_fault.gpus, testing::ElementsAre(1));
  EXPECT_THAT(found.at_fault.ranks, testing::ElementsAre(1));
}

TEST(PostMortem, TellsTheApplicationsXidsFromTheHardwares) {
  for (const int code : {68, 109, 79}) {
    MadeRun run(20);
    run.job.exit_code = 1;
    run.busy_gpu(always(95));
    run.writer.write(Event{18'000, "xid", 1, "an error", code});
    EXPECT_THAT(run.summary().verdict.post_mortem->advice,
                testing::HasSubstr(code == 79 ? "administrator" : "the program's own"));
  }
}

TEST(PostMortem, BlamesTheOomKillerForARecentKill) {
  const auto kill_at = [](Millis time_ms) { return Event{time_ms, "oom_kill", kHost, "killed"}; };
  EXPECT_EQ(cause_of({{}, SIGKILL, 79'000, kill_at(99'000), 1}), "host_memory");
  EXPECT_EQ(cause_of({1, {}, 50'000, kill_at(95'000), 1}), "host_memory");
  EXPECT_EQ(cause_of({1, {}, 50'000, kill_at(5000), 1}), "unknown");
}

TEST(PostMortem, DoesNotClearAnOomKillerThatItCouldNotWatch) {
  EXPECT_EQ(cause_of({{}, SIGKILL, 50'000, {}, {}}), "unknown");
  EXPECT_EQ(cause_of({1, {}, 50'000, {}, {}}), "unknown");
  EXPECT_EQ(cause_of({{}, SIGKILL, 50'000, {}, {}, 15'900}), "host_memory");
}

TEST(PostMortem, BlamesAnXidThatCanEndAJob) {
  const auto xid = [](int code) { return Event{98'000, "xid", 1, "an error", code}; };
  EXPECT_EQ(cause_of({1, {}, 79'000, xid(79)}), "gpu_fault");
  EXPECT_EQ(cause_of({1, {}, 50'000, xid(45)}), "unknown");
}

TEST(PostMortem, HasTheLastMinuteAndTheRankThatIsBehind) {
  MadeRun run(100);
  run.job.exit_code = 1;
  run.busy_gpu(during(70, 100, 50, 100));
  run.mark(0, client::MarkKind::span_begin, "epoch");
  run.steps({0, 99'000}, 0, 1000, 0);
  run.steps({0, 97'000}, 0, 1000, 1);
  run.mark(97'000, client::MarkKind::step_begin, "", 1);
  const PostMortem found = run.summary().verdict.post_mortem.value();
  EXPECT_NEAR(found.gpus.at(0).utilization_pct.value(), 75, 0.1);
  EXPECT_EQ(found.gpus.at(0).memory_free_mib, 30'000);
  const LastStep step = found.last_step.value();
  EXPECT_EQ(std::tuple(step.rank, step.number, step.is_open), std::tuple(1, 98, true));
  EXPECT_EQ(found.spans.at(0).name, "epoch");
  EXPECT_FALSE(run.summary({0, 50'000}).verdict.post_mortem);
}

TEST(PostMortem, LeavesOutASpanThatEndedAsTheLastOneBegan) {
  MadeRun run(100);
  run.job.exit_code = 1;
  run.mark(0, client::MarkKind::span_begin, "train");
  run.steps({0, 98'000}, 0, 1000, 0);
  run.mark(99'000, client::MarkKind::span_end);
  run.mark(99'000, client::MarkKind::span_begin, "validation");
  const PostMortem found = run.summary().verdict.post_mortem.value();
  ASSERT_EQ(found.spans.size(), 1);
  EXPECT_EQ(found.spans[0].name, "validation");
}

}  // namespace
}  // namespace gputape::analysis
