#include "analysis/gates/code_changes.hpp"

#include <gmock/gmock.h>

#include "support/looping_run.hpp"

namespace gputape::analysis {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

struct ScriptLine {
  int line;
  Millis length_ms;
  std::string call = "dumps";
};

struct Script {
  std::vector<ScriptLine> lines;
  std::string file = "/home/a/train.py";
  int rounds = 60;
  int ranks = 1;
  bool is_marked = false;
  double busy_pct = 15;
};

Summary run_of_script(const Script& script, unsigned seed = 0) {
  std::vector<LoopingRun::Part> parts;
  Millis round_ms = 0;
  for (const auto& [line, length_ms, call] : script.lines) {
    parts.push_back({length_ms, {{script.file, "main", line, call}}});
    round_ms += length_ms;
  }
  const TimeRange when{0, script.rounds * round_ms};
  LoopingRun run(to_seconds(when.to_ms), seed);
  run.busy_gpu(always(script.busy_pct));
  for (int rank = 0; rank < script.ranks; ++rank)
    run.loop(when, parts, 50, {static_cast<std::uint32_t>(100 + rank), 1, 1, true, rank});
  if (script.is_marked) run.steps(when, 0, round_ms);
  return run.summary();
}

// Each line's number in A and in B, or 0.
std::vector<std::pair<int, int>> changed_numbers(const Script& a, const Script& b,
                                                 unsigned seed = 0) {
  const auto changes = code_changes(run_of_script(a, seed), run_of_script(b, seed + 1000));
  std::vector<std::pair<int, int>> numbers;
  for (const LineChange& of : changes.value().lines)
    numbers.emplace_back(of.a.frame ? of.a.frame->line : 0, of.b.frame ? of.b.frame->line : 0);
  return numbers;
}

const Script kThreeLines{{{10, 100}, {11, 300}, {12, 100}}};

TEST(CodeChanges, AnEditThatShiftsLinesIsNoChangeNorIsAnotherFolderOrName) {
  for (unsigned seed = 0; seed < 5; ++seed) {
    for (const char* file : {"/home/a/train.py", "/scratch/train.py", "/home/a/train_v2.py"}) {
      EXPECT_THAT(changed_numbers(kThreeLines, {{{11, 100}, {12, 300}, {20, 100}}, file}, seed),
                  IsEmpty());
    }
  }
}

TEST(CodeChanges, NamesTheLineThatGrewAmongOthersLikeIt) {
  const Script slower{{{15, 100}, {16, 300}, {17, 400}}};
  EXPECT_THAT(changed_numbers(kThreeLines, slower), ElementsAre(std::pair(12, 17)));
  const LineChange line =
      code_changes(run_of_script(kThreeLines), run_of_script(slower)).value().lines.at(0);
  EXPECT_NEAR(line.a.host_s, 6, 1);
  EXPECT_NEAR(line.b.host_s, 24, 1.5);
}

TEST(CodeChanges, HasLinesThatCameOrWent) {
  EXPECT_THAT(changed_numbers({{{10, 200, "loads"}, {11, 300}}}, {{{10, 300}, {11, 200, "sum"}}}),
              UnorderedElementsAre(std::pair(10, 0), std::pair(0, 11)));
}

TEST(CodeChanges, LeavesOutWhatIsTooSmallOrTooThinlySampled) {
  const auto changed = [](int rounds, Millis length_ms) {
    return changed_numbers({{{1, 400}, {2, 600, "sum"}}, "a.py", rounds},
                           {{{1, length_ms}, {2, 600, "sum"}}, "a.py", rounds});
  };
  EXPECT_THAT(changed(600, 430), IsEmpty());
  EXPECT_THAT(changed(4, 520), IsEmpty());
  EXPECT_THAT(changed(600, 520), ElementsAre(std::pair(1, 1)));
}

TEST(CodeChanges, TheHostsWaitsForTheGpuAreNoLines) {
  EXPECT_THAT(changed_numbers({{{1, 300}, {2, 200, "item"}}}, {{{1, 300}, {2, 700, "item"}}}),
              IsEmpty());
}

TEST(CodeChanges, ALineThatPassesForSuchAWaitInOneRunOnlyIsNoChange) {
  Script script{{{1, 300}, {2, 700, "opaque"}}};
  const Summary idle = run_of_script(script);
  script.busy_pct = 70;
  const Summary busy = run_of_script(script);
  ASSERT_EQ(idle.verdict.code.value().size(), 2);
  ASSERT_EQ(busy.verdict.code.value().size(), 1);
  EXPECT_THAT(code_changes(idle, busy).value().lines, IsEmpty());
}

TEST(CodeChanges, MoreRanksOrMoreMarkedStepsAreNoChange) {
  Script more = kThreeLines;
  more.ranks = 3;
  EXPECT_THAT(changed_numbers(kThreeLines, more), IsEmpty());
  Script marked = kThreeLines;
  marked.is_marked = more.is_marked = true;
  more.rounds *= 2;
  EXPECT_THAT(changed_numbers(marked, more), IsEmpty());
  EXPECT_TRUE(code_changes(run_of_script(marked), run_of_script(more)).value().is_scaled);
}

TEST(CodeChanges, AreUnknownIfEitherRunHasNoStacks) {
  MadeRun bare(30);
  bare.busy_gpu(always(15));
  EXPECT_FALSE(code_changes(bare.summary(), run_of_script(kThreeLines)));
  EXPECT_FALSE(code_changes(run_of_script(kThreeLines), bare.summary()));
}

}  // namespace
}  // namespace gputape::analysis
