#include "analysis/marks/mark_reader.hpp"

#include <gtest/gtest.h>

#include "analysis/marks/mark_summary.hpp"
#include "analysis/marks/step_counter.hpp"
#include "analysis/marks/step_curves.hpp"
#include "support/made_tape.hpp"

namespace gputape::analysis {
namespace {

// A step of 50 ms every 100 ms, by one process. Times are the tape's own.
void step(MadeTape& tape, Millis from_ms, int count, std::optional<int> rank = std::nullopt) {
  MarkBatch batch{7, rank, 0, {}};
  for (Millis at_ms = from_ms + 10; count-- > 0; at_ms += 100) {
    batch.marks.push_back({at_ms * 1000, client::MarkKind::step_begin, 1, ""});
    batch.marks.push_back({(at_ms + 50) * 1000, client::MarkKind::step_end, 1, ""});
  }
  tape.writer.write(batch);
}

void expect_steps_in_every_view(MadeTape& a, MadeTape& b, std::int64_t count) {
  TapeSet tapes = tape_set(a.reader(), b.reader());
  std::int64_t reported = 0;
  for (const RankSteps& rank : summarize_marks(tapes, {tapes.span()}).ranks)
    reported += rank.steps.count();
  EXPECT_EQ(reported, count);

  StepCounter counter;
  counter.read(tapes);
  counter.read(tapes);
  std::int64_t scraped = 0;
  for (const auto& [who, totals] : counter.totals()) scraped += totals.count;
  EXPECT_EQ(scraped, count);

  const Buckets drawn =
      read_step_curves(tapes, tapes.span().shifted(tapes.started_unix_ms()), 100).steps;
  EXPECT_NEAR(drawn.merged({}).weight, 50.0 * static_cast<double>(count), 1e-3);
}

TEST(MarkReader, AddsUpTheRecordingsThatAProcessMakesOneAfterAnother) {
  MadeTape first(2000, 0, {"7@1"});
  MadeTape second(2000, 2000, {"7@1"});
  step(first, 0, 20);
  step(second, 0, 20);
  expect_steps_in_every_view(first, second, 40);
}

TEST(MarkReader, CountsOnceWhatNestedRecordersBothHave) {
  MadeTape outer(4000, 0, {"6@1"});
  MadeTape inner(2000, 1000, {"7@2", "6@1"});
  step(outer, 0, 5);
  step(outer, 500, 35, 3);
  step(inner, 0, 20, 3);
  expect_steps_in_every_view(outer, inner, 40);
}

TEST(MarkReader, GoesOnWithTheInnerTapeWhenTheOuterHasEnded) {
  MadeTape outer(2000, 0, {"6@1"});
  MadeTape inner(3000, 1000, {"7@2", "6@1"});
  step(outer, 0, 20);
  step(inner, 0, 30);
  expect_steps_in_every_view(outer, inner, 40);
}

TEST(MarkReader, TellsApartUnrelatedJobsWithOnePid) {
  MadeTape one(2000, 0, {"6@1"});
  MadeTape other(2000, 100, {"6@2"});
  step(one, 0, 20);
  step(other, 0, 20);
  expect_steps_in_every_view(one, other, 40);
}

}  // namespace
}  // namespace gputape::analysis
