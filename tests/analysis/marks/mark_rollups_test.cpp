// Rollups must give what the marks themselves do.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "analysis/marks/named_span.hpp"
#include "analysis/marks/process_marks.hpp"
#include "analysis/marks/step_counter.hpp"
#include "analysis/marks/step_curves.hpp"
#include "analysis/summarize.hpp"
#include "analysis/summary/summary.hpp"
#include "base/text.hpp"
#include "support/made_tape.hpp"
#include "tape/fixtures.hpp"

namespace gputape::analysis {
namespace {

using enum client::MarkKind;

// It has marks alone, and a rollup after every so many.
struct MarkedTape {
  explicit MarkedTape(std::uint64_t marks, Millis starts_ms = 0)
      : writer(tape::appending_to(bytes), tape::new_header("nvml", "node1", 1'000'000 + starts_ms),
               {256, 3, marks}) {}

  tape::TapeReader reader(bool through_rollups) const {
    return tape::open_bytes(bytes, tape::kBothWays[through_rollups ? 1 : 0]);
  }
  TapeSet set(bool through_rollups) const { return tape_set(reader(through_rollups)); }

  std::string bytes;
  tape::TapeWriter writer;
};

// Three processes with two threads, pauses, nested spans, losses and marks that pair with nothing.
void mark_at_random(MarkedTape& tape, unsigned seed, int batches) {
  std::mt19937 random(seed);
  const auto below = [&](unsigned limit) { return static_cast<std::int64_t>(random() % limit); };
  std::int64_t now_us = 0;
  std::array<std::int64_t, 3> spans{2, 2, 2};
  for (; batches > 0; --batches) {
    const auto pid = static_cast<std::uint32_t>(below(3));
    MarkBatch batch{
        pid, pid > 0 ? std::optional<int>(pid) : std::nullopt, below(40) == 0 ? 3U : 0U, {}};
    for (auto count = below(40); count > 0; --count) {
      now_us += below(30) == 0 ? below(900'000) : below(9000);
      const auto kind = static_cast<client::MarkKind>(1 + below(5));
      const std::int64_t id = kind == span_begin ? ++spans[pid]
                              : kind == span_end ? spans[pid] - below(3)
                                                 : below(2);
      batch.marks.push_back({now_us, kind, static_cast<std::uint64_t>(id),
                             kind == span_begin ? std::to_string(below(4)) : ""});
    }
    tape.writer.write(batch);
  }
  tape.writer.finish({now_us / 1000 + 1});
}

std::string spelt(TimeRange when) { return fmt::format("[{} {}]", when.from_ms, when.to_ms); }

std::string spelt(const Durations& of) {
  if (of.count() == 0) return "none";
  return fmt::format("{} {} {} {} {} {}", of.count(), of.sum_us(), of.min(), of.percentile(0.5),
                     of.percentile(0.95), of.max());
}

std::string lines_of(const MarkSummary& marks) {
  std::vector<std::string> lines{fmt::format("{} {}", marks.step_count, marks.dropped_marks)};
  for (const TimeRange period : marks.step_periods) lines.push_back("stepping " + spelt(period));
  for (const RankSteps& of : marks.ranks) {
    const Silence& silence = of.timing.longest_silence();
    lines.push_back(fmt::format("process {} {} {} {} {} {} {}", of.pid, of.rank.value_or(-1),
                                spelt(of.steps), spelt(of.waits), of.last_begin_ms.value_or(-1),
                                of.is_open, of.timing.steps_begun()));
    lines.push_back(fmt::format("silence {} {} {} {}", spelt(silence.when),
                                static_cast<int>(silence.place), silence.steps_before,
                                of.timing.next_longest_silence_ms()));
    for (const StepTiming::Batch& batch : of.timing.batches()) {
      lines.push_back(fmt::format("batch {} {} {:.3f} {:.3f} {:.3f}", spelt(batch.when),
                                  batch.count, batch.step_ms, batch.wait_ms, batch.cycle_ms));
    }
    for (const StepTiming::Turn& turn : of.timing.turns()) {
      lines.push_back(fmt::format("turn {} {} {} {} {}", turn.number, spelt(turn.wait),
                                  turn.wait_ms, turn.step_ms, turn.length_ms));
    }
    for (const TimeRange wait : of.timing.long_waits()) lines.push_back("wait " + spelt(wait));
  }
  for (const SpanGroup& group : marks.spans) {
    lines.push_back(fmt::format("spans {} {} {}", group.name, group.count, group.duration_s));
    for (const TimeRange period : periods_of(group.time)) lines.push_back(spelt(period));
    for (const SpanInstance& of : group.instances) {
      lines.push_back(fmt::format("span {} {} {} {} {}", of.begin_us, of.end_us, of.nth,
                                  of.rank.value_or(-1), of.is_open));
    }
  }
  return join(lines, "\n");
}

TEST(MarkRollups, GiveTheSameSummaryOfAnyRange) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    MarkedTape tape(20 + 30 * seed, 500);
    mark_at_random(tape, seed, seed % 4 == 0 ? 500 : 80);
    MarkedTape earlier(1);
    TapeSet slow = tape_set(earlier.reader(false), tape.reader(false));
    TapeSet fast = tape_set(earlier.reader(true), tape.reader(true));
    const Millis end_ms = slow.span().to_ms;
    for (const TimeRange range :
         {slow.span(), {end_ms / 5, end_ms * 3 / 4}, {end_ms / 2, end_ms}}) {
      ASSERT_EQ(lines_of(summarize_marks(fast, {range})), lines_of(summarize_marks(slow, {range})))
          << "seed " << seed << " " << spelt(range);
    }
  }
}

void mark_steps(MarkedTape& tape, std::int64_t count, std::int64_t every_us, std::int64_t step_us,
                const std::function<std::string(std::int64_t)>& span_name = {}) {
  MarkBatch batch{7, 0, 0, {}};
  for (std::int64_t i = 0; i < count; ++i) {
    const auto id = static_cast<std::uint64_t>(span_name ? i : 1);
    batch.marks.push_back(
        {i * every_us, span_name ? span_begin : step_begin, id, span_name ? span_name(i) : ""});
    batch.marks.push_back({i * every_us + step_us, span_name ? span_end : step_end, id, ""});
    if (batch.marks.size() < 500 && i + 1 < count) continue;
    tape.writer.write(batch);
    batch.marks.clear();
  }
}

TEST(MarkRollups, SpareAReaderAllButTheLastMarks) {
  struct Counter : ProcessMarks {
    using ProcessMarks::ProcessMarks;
    void take_mark(client::MarkKind /*kind*/, std::int64_t /*time_us*/) override { ++marks; }
    int marks = 0;
  };
  MarkedTape tape(1000);
  mark_steps(tape, 20'200, 1000, 600);
  TapeSet tapes = tape.set(true);
  const Scope whole{tapes.span()};
  Counter counter(whole, false);
  MarkReader(tapes.started_unix_ms()).read(tapes, 0, [&](const auto& /*of*/) -> MarkListener& {
    return counter;
  });
  EXPECT_EQ(counter.tally.steps.count(), 20'200);
  EXPECT_EQ(counter.marks, 400);
}

TEST(MarkRollups, GiveTheSameTotalsRateAndCurve) {
  MarkedTape tape(1000);
  mark_steps(tape, 20'000, 10'000, 6000);
  TapeSet tapes = tape.set(true);
  StepCounter counter;
  counter.read(tapes);
  counter.read(tapes);
  const StepCounter::Totals& totals = counter.totals().at({"node1", 0});
  EXPECT_EQ(totals.count, 20'000);
  EXPECT_NEAR(totals.step_s, 120, 1e-6);
  EXPECT_NEAR(totals.per_second(tapes.started_unix_ms() + 200'000).value(), 100, 0.1);

  const TimeRange range = TimeRange{0, 199'000}.shifted(tapes.started_unix_ms());
  const StepCurves curves = read_step_curves(tapes, range, 1000);
  EXPECT_FALSE(curves.waits.has_values());
  ASSERT_GE(curves.steps.size(), 199);
  for (const Buckets::Cell& cell : curves.steps.cells()) ASSERT_NEAR(cell.mean(), 6000, 1e-3);
}

TEST(MarkRollups, CountOnceWhatNestedRecordersBothHave) {
  MarkedTape outer(1000);
  MarkedTape inner(700);
  mark_steps(outer, 3000, 1000, 600);
  mark_steps(inner, 5000, 1000, 600);
  outer.writer.finish({3000});
  inner.writer.finish({5000});
  TapeSet slow = tape_set(outer.reader(false), inner.reader(false));
  TapeSet fast = tape_set(outer.reader(true), inner.reader(true));
  EXPECT_EQ(lines_of(summarize_marks(fast, {fast.span()})),
            lines_of(summarize_marks(slow, {slow.span()})));
}

TEST(MarkRollups, OfTheGoldenTapeKeepTheirMeaning) {
  const std::string bytes = tape::golden("mark-tallies");
  TapeSet slow = tape_set(tape::open_bytes(bytes));
  const auto expected = lines_of(summarize_marks(slow, {slow.span()}));
  // With the marks under its last rollup spoilt, only the tallies can tell of them.
  std::string spoilt = bytes;
  const std::string marks_record = "\xFFGTR\x12";
  const size_t last_rollup = bytes.rfind("\xFFGTR\x13");
  for (size_t at = 0; (at = spoilt.find(marks_record, at)) < last_rollup;) spoilt[at] = 0;
  TapeSet fast = tape_set(tape::open_bytes(spoilt, tape::kThroughRollups));
  EXPECT_GT(expected.size(), 2000);
  EXPECT_EQ(lines_of(summarize_marks(fast, {fast.span()})), expected);
}

TEST(SpanNames, PastTheLimitAreFoldedAndCanStillBeAskedFor) {
  MarkedTape tape(1000);
  mark_steps(tape, 3000, 1000, 600, [](std::int64_t i) { return fmt::format("step {}", i); });
  tape.writer.write(MarkBatch{7, 0, 0, {{3'000'000, span_begin, 3000, "the last"}}});
  tape.writer.write(MarkBatch{
      8, 1, 0, {{2'000'000, span_begin, 1, "of another rank"}, {2'000'100, span_end, 1, ""}}});
  for (const bool through_rollups : {false, true}) {
    TapeSet tapes = tape.set(through_rollups);
    const std::vector<SpanGroup> spans = summarize_marks(tapes, {tapes.span()}).spans;
    ASSERT_EQ(spans.size(), 1002);
    EXPECT_EQ(spans[999].name, "step 999");
    EXPECT_EQ(spans[1000].name, kOtherSpans);
    EXPECT_EQ(spans[1000].count, 2000);
    EXPECT_DOUBLE_EQ(spans[1000].duration_s, 1.2);
    EXPECT_EQ(spans[1001].name, "the last");
    EXPECT_EQ(summarize_span(tapes, "step 2500", 0).spans.at(0).group.name, "step 2500");
  }
}

TEST(Spans, TooManyToListKeepTheirCountAndTimeAndGetNoFiguresOfOtherTime) {
  MarkedTape tape(32'768);
  mark_steps(tape, 70'000, 400'000, 150'000, [](std::int64_t /*i*/) { return "forward"; });
  tape.writer.finish({28'000'000});
  TapeSet tapes = tape.set(true);
  const SpanSummary span = summarize(tapes).spans.at(0);
  EXPECT_EQ(span.group.count, 70'000);
  EXPECT_DOUBLE_EQ(span.duration_s, 10'500);
  EXPECT_FALSE(span.gpus);
  EXPECT_LT(span.group.instances.size(), 2000);
  EXPECT_EQ(span.group.instances.back().nth, 69'999);
  EXPECT_EQ(length_of(periods_of_span(tapes, "forward", std::nullopt)), 10'500'000);
}

TEST(Spans, OfManyNamesShareOneLimitAndRareOnesStayExact) {
  MarkedTape tape(32'768);
  mark_steps(tape, 200'000, 1000, 600, [](std::int64_t i) {
    return i % 20'000 == 0 ? "save" : fmt::format("layer {}", i % 500);
  });
  tape.writer.finish({200'000});
  for (const bool through_rollups : {false, true}) {
    TapeSet tapes = tape.set(through_rollups);
    const std::vector<SpanGroup> spans = summarize_marks(tapes, {tapes.span()}).spans;
    size_t parts = 0;
    size_t instances = 0;
    for (const SpanGroup& group : spans) {
      parts += group.time.parts().size();
      instances += group.instances.size();
    }
    EXPECT_LE(parts, 131'072);
    EXPECT_LE(instances, 16'384);

    const SpanGroup& rare = spans.at(0);
    EXPECT_EQ(std::tuple(rare.name, rare.instances.size(), rare.time.gaps_us()),
              std::tuple("save", 10U, 0));
    const SpanGroup& frequent = spans.at(1);
    EXPECT_EQ(frequent.count, 400);
    EXPECT_DOUBLE_EQ(frequent.duration_s, 0.24);
    EXPECT_EQ(frequent.instances.back().nth, 399);
    EXPECT_EQ(frequent.instances.front().nth, 400 - std::ssize(frequent.instances));
  }
}

TEST(Steps, WithMorePausesThanCanBeListedSayThatTheirEnergyHasSome) {
  MarkedTape tape(32'768);
  DeviceInfo gpu;
  gpu.source = 1;
  gpu.used_by_job = true;
  gpu.job_memory_method = JobMemoryMethod::process;
  tape.writer.write(Job());
  tape.writer.write(gpu);
  for (Millis time_ms = 0; time_ms <= 28'000'000; time_ms += 500) {
    tape.writer.add({1, Metric::energy_j},
                    {time_ms, to_stored(Metric::energy_j, 100 * to_seconds(time_ms)).value(), 500});
  }
  mark_steps(tape, 70'000, 400'000, 150'000);
  tape.writer.finish({28'000'000});
  TapeSet tapes = tape.set(true);
  const StepSummary steps = summarize(tapes).steps.value();
  EXPECT_EQ(steps.count, 70'000);
  EXPECT_EQ(steps.energy_j_per_step.value().method, kWithPauses);
}

}  // namespace
}  // namespace gputape::analysis
