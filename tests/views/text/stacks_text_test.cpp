#include "views/text/stacks_text.hpp"

#include <gmock/gmock.h>

#include "support/made_stacks.hpp"
#include "views/prometheus/prometheus.hpp"
#include "views/text/verdict_text.hpp"
#include "views/top/frame.hpp"

namespace gputape::views {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(StacksText, HasEveryFrameButARecursionsAndNamesStayText) {
  Stack deep(50, Frame{"/home/ada/\x1b[2J.py", "walk", 3});
  EXPECT_EQ(stack_groups_text({{{{"a", 101, 1}}, in_train(12, "sleep", deep)},
                               {{{"a", 100, 0}, {"b", 100, 2}}, in_collective()}},
                              {}),
            "rank 1 on a (pid 101)\n"
            "  walk (\\x1b[2J.py:3), in sleep\n"
            "  walk (\\x1b[2J.py:3)\n"
            "  ... 48 more of the same\n"
            "  train (train.py:12)\n"
            "  <module> (train.py:99)\n"
            "\n"
            "ranks 0, 2 on 2 nodes (pids 100, 100)\n"
            "  all_reduce (torch/distributed/distributed_c10d.py:2800), in wait\n"
            "  wrapper (torch/distributed/c10d_logger.py:81)\n"
            "  train (train.py:30)\n"
            "  <module> (train.py:99)\n");
}

TEST(StacksText, IsBriefInAPostMortemAfterItsError) {
  analysis::Summary summary;
  analysis::PostMortem& found = summary.verdict.post_mortem.emplace();
  found.cause = "hang";
  found.error = "KeyError: '\x1b'";
  for (int rank = 0; rank < 5; ++rank) found.stacks.push_back({{{"a", 1, rank}}, asleep(rank + 1)});
  EXPECT_EQ(post_mortem_text(summary, {}),
            "\nPost-mortem\n"
            "  Error        KeyError: '\\x1b'\n"
            "  Stacks       rank 0: train (train.py:1), in sleep; from <module> (train.py:99)\n"
            "               rank 1: train (train.py:2), in sleep; from <module> (train.py:99)\n"
            "               rank 2: train (train.py:3), in sleep; from <module> (train.py:99)\n"
            "               and 2 more, which `gputape stacks TAPE` shows\n");
}

TEST(StacksText, SaysWhenAProcessWasLastSeen) {
  analysis::Summary summary;
  analysis::PostMortem& found = summary.verdict.post_mortem.emplace();
  found.time_ms = 21'000;
  found.stacks = {{{{"a", 1, 0, 19'000}, {"a", 2, 1, 12'000}, {"a", 3, 2, 18'000}}, asleep()}};
  const std::string crashed = post_mortem_text(summary, {});
  EXPECT_THAT(crashed, HasSubstr("  Last seen    rank 1, 9.0 s before the end: train"));
  EXPECT_THAT(crashed, HasSubstr("ranks 0, 2, 2.0 s before the end: train"));
  found.cause = "hang";
  EXPECT_THAT(post_mortem_text(summary, {}),
              HasSubstr("rank 1, last seen 7.0 s before the others: train"));
  const std::string whole = stack_groups_text(found.stacks, {});
  EXPECT_THAT(whole, HasSubstr("rank 1 (pid 2), last seen 7.0 s before the others\n"));
  EXPECT_THAT(whole, HasSubstr("ranks 0, 2 (pids 1, 3)\n"));
}

// It is warned of at 10 s, goes on at 20 s, and is warned of again at 30 s.
class HungTwice : public testing::Test {
 protected:
  void read(bool has_ended) {
    StackedNode node(40);
    node.has_ended = has_ended;
    node.rank(0, staying(asleep()), always(0));
    const std::string message = "hang: It stood at \x1b[2J" + std::string(300, 'x') + " and on.";
    node.events = {{10'000, "warning", kHost, message},
                   {20'000, "hang_over", kHost, ""},
                   {30'000, "warning", kHost, message}};
    analysis::TapeSet tapes = tape_set(node.reader());
    start_ms_ = tapes.started_unix_ms();
    jobs_.read(tapes);
  }

  analysis::History history_at(Millis second) const {
    return {{start_ms_, start_ms_ + 1000 * second}, {}};
  }
  std::string metrics_at(Millis second) const {
    return prometheus_text(history_at(second), {}, jobs_, {}, false);
  }

  Millis start_ms_ = 0;
  analysis::RunningJobs jobs_;
};

TEST_F(HungTwice, IsAGaugeUntilItsTapeEndsOrFallsSilent) {
  read(false);
  for (const auto& [second, value] : {std::pair{5, "0"}, {15, "1"}, {25, "0"}, {45, "1"}}) {
    EXPECT_THAT(metrics_at(second),
                HasSubstr(std::string("gputape_job_hung{host=\"node1\"} ") + value));
  }
  EXPECT_THAT(metrics_at(60), Not(HasSubstr("hung")));
  jobs_ = {};
  read(true);
  EXPECT_THAT(metrics_at(40), Not(HasSubstr("hung")));
}

TEST_F(HungTwice, ShowsInTopAtAnySize) {
  read(true);
  for (const size_t rows : {5U, 6U, 24U, 50U}) {
    for (const Millis second : {15, 25}) {
      TopState state;
      state.jobs = jobs_.at(start_ms_ + 1000 * second);
      const auto lines = top_frame(history_at(second), state, rows, {.columns = 40});
      ASSERT_EQ(lines.size(), rows);
      EXPECT_EQ(lines[rows == 5 ? 0 : 1].starts_with("Hang: It stood at"), second == 15);
      for (const std::string& line : lines) {
        EXPECT_LE(line.size(), 40);
        EXPECT_THAT(line, Not(HasSubstr("\x1b")));
      }
    }
  }
}

}  // namespace
}  // namespace gputape::views
