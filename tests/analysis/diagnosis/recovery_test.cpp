#include "analysis/diagnosis/signs/recovery.hpp"

#include <gmock/gmock.h>

#include "support/made_stacks.hpp"

namespace gputape::analysis {
namespace {

constexpr double kSpin = StackedNode::kSpinning;

// It was last seen to hang at 700 s, and the tape goes on for 100 s more.
bool seems_recovered(Course later, double later_pct, std::vector<Mark> marks = {}) {
  StackedNode node(800);
  node.has_ended = false;
  node.rank(0, until(700, staying(in_collective()), std::move(later)),
            during(700, 800, later_pct, kSpin));
  node.threads.push_back({{100, 1, 7, false, 0}, training()});
  if (!marks.empty()) node.marks.push_back({100, 0, 0, std::move(marks)});
  TapeSet tapes = tape_set(node.reader());
  tapes.note_running(0);
  return has_gone_on(tapes, {10'000, 700'000});
}

TEST(Recovery, IsNotSeenInMoreOfTheSameNorInSilence) {
  EXPECT_FALSE(seems_recovered(staying(in_collective()), kSpin));
  EXPECT_FALSE(seems_recovered(staying({}), kSpin));
  EXPECT_FALSE(seems_recovered(staying({}), kSpin, {{10'000'000, MarkKind::step_begin, 1, ""}}));
}

TEST(Recovery, IsNotSeenInAFewStraySamples) {
  EXPECT_FALSE(seems_recovered(until(797, staying(in_collective()), training()), kSpin));
}

TEST(Recovery, IsSeenInTheCodeTheGpuOrTheSteps) {
  EXPECT_TRUE(seems_recovered(training(), kSpin));
  EXPECT_TRUE(seems_recovered(staying(in_collective()), 100));
  EXPECT_TRUE(seems_recovered(staying({}), kSpin, {{710'000'000, MarkKind::step_begin, 1, ""}}));
}

}  // namespace
}  // namespace gputape::analysis
