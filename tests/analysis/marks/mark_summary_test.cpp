#include <gmock/gmock.h>

#include "analysis/summarize.hpp"
#include "analysis/summary/summary.hpp"
#include "base/error.hpp"
#include "support/made_tape.hpp"

namespace gputape::analysis {
namespace {

using enum client::MarkKind;

Mark at(Millis time_ms, client::MarkKind kind, std::uint64_t id = 1, std::string name = "") {
  return {time_ms * 1000, kind, id, std::move(name)};
}

Summary whole_summary(MadeTape& tape) {
  TapeSet tapes = tape_set(tape.reader());
  return summarize(tapes);
}

// Steps that wait 20 ms and work for `work_ms`, one every 100 ms.
MarkBatch steps_from(Millis from_ms, int count, std::uint32_t pid, std::optional<int> rank,
                     Millis work_ms = 80) {
  MarkBatch batch{pid, rank, 0, {}};
  for (Millis time_ms = from_ms; count-- > 0; time_ms += 100) {
    batch.marks.insert(batch.marks.end(), {at(time_ms, wait_begin), at(time_ms + 20, step_begin),
                                           at(time_ms + 20 + work_ms, step_end)});
  }
  return batch;
}

TEST(Spans, TakeTheirUtilizationFromWhenAnH200ShowsIt) {
  // Every 200 ms it gives the mean of 100 ms that ended 80 ms before. The spans meet each phase.
  constexpr Millis kEveryMs = 2010;
  MadeTape tape(21 * kEveryMs);
  tape.gpu("A");
  tape.series(1, Metric::utilization_pct, [](Millis time_ms) {
    const Millis updated_ms = (time_ms + 50) / 200 * 200 - 50;
    double busy_ms = 0;
    for (Millis age_ms = 80; age_ms < 180; ++age_ms)
      busy_ms += (updated_ms - age_ms) % kEveryMs >= 1010 ? 1 : 0;
    return busy_ms;
  });
  MarkBatch batch{1, 0, 0, {}};
  for (Millis end_ms = kEveryMs; end_ms <= 20 * kEveryMs; end_ms += kEveryMs) {
    batch.marks.push_back(at(end_ms - 1000, span_begin, 1, "work"));
    batch.marks.push_back(at(end_ms, span_end));
  }
  tape.writer.write(batch);
  EXPECT_GT(whole_summary(tape).spans.at(0).total.metrics[Metric::utilization_pct]->mean, 94);
}

TEST(Steps, RanksShareTheirStepsButRestartsAddUp) {
  MadeTape tape(6000);
  tape.gpu("A");
  tape.series(1, Metric::energy_j, [](Millis time_ms) { return 100 * to_seconds(time_ms); });
  tape.writer.write(steps_from(1000, 10, 0, 0));
  tape.writer.write(steps_from(1000, 10, 1, 1, 40));
  tape.writer.write(steps_from(4000, 10, 2, 0));
  const StepSummary steps = whole_summary(tape).steps.value();
  EXPECT_EQ(steps.count, 20);
  EXPECT_DOUBLE_EQ(steps.waits.mean(), 20);
  EXPECT_DOUBLE_EQ(steps.ranks.at(2).steps.percentile(0.95), 40);
  EXPECT_DOUBLE_EQ(steps.energy_j_per_step->value, 10);
}

TEST(Steps, RanksCountOnceWhateverTheirClocksOrLaunchers) {
  using Rank = std::optional<int>;
  for (const auto& [first, second, second_from_ms] :
       {std::tuple<Rank, Rank, Millis>{0, 1, 4000}, {0, 0, 1500}, {{}, {}, 1500}}) {
    MadeTape tape(6000);
    tape.writer.write(steps_from(1000, 10, 7, first));
    tape.writer.write(steps_from(second_from_ms, 12, 8, second));
    EXPECT_EQ(whole_summary(tape).steps.value().count, 12);
  }
}

TEST(Spans, OfALoadersWorkersAddUp) {
  MadeTape tape(1000);
  for (const std::uint32_t pid : {7U, 8U, 9U}) {
    tape.writer.write(MarkBatch{pid, {}, 0, {at(0, span_begin, 1, "load"), at(500, span_end)}});
  }
  const SpanSummary loads = whole_summary(tape).spans.at(0);
  EXPECT_EQ(loads.group.count, 3);
  EXPECT_DOUBLE_EQ(loads.duration_s, 0.5);
}

TEST(Steps, ThreadsAndLossesAreNotPairedAcross) {
  MadeTape tape(1000);
  tape.writer.write(MarkBatch{7,
                              {},
                              0,
                              {at(0, step_begin, 1), at(10, step_begin, 2), at(30, step_end, 1),
                               at(40, step_end, 2), at(50, step_begin)}});
  tape.writer.write(MarkBatch{7, {}, 5, {at(900, step_end)}});
  const StepSummary steps = whole_summary(tape).steps.value();
  EXPECT_EQ(steps.count, 2);
  EXPECT_EQ(steps.durations.max(), 30);
  EXPECT_EQ(steps.waits.count(), 0);
  EXPECT_EQ(steps.dropped_marks, 5);
}

TEST(Steps, AWaitThatIsCalledOffIsNoStepsWait) {
  MadeTape tape(1000);
  tape.writer.write(MarkBatch{
      7, {}, 0, {at(0, wait_begin), at(5, step_end), at(500, step_begin), at(600, wait_begin)}});
  const StepSummary steps = whole_summary(tape).steps.value();
  EXPECT_EQ(steps.count, 1);
  EXPECT_EQ(steps.waits.count(), 0);
}

TEST(Steps, HaveNoEnergyIfTheReadingsStop) {
  MadeTape tape(6000);
  tape.gpu("A");
  tape.series(1, Metric::energy_j, [](Millis ms) {
    return ms <= 3000 ? std::optional(100 * to_seconds(ms)) : std::nullopt;
  });
  tape.writer.write(steps_from(1000, 40, 7, {}));
  tape.writer.write(MarkBatch{8,
                              {},
                              0,
                              {at(1000, span_begin, 1, "read"), at(2000, span_end),
                               at(2000, span_begin, 1, "half read"), at(5000, span_end)}});
  const Summary summary = whole_summary(tape);
  EXPECT_FALSE(summary.steps->energy_j_per_step);
  EXPECT_DOUBLE_EQ(summary.spans.at(0).total.energy_j.value(), 100);
  EXPECT_FALSE(summary.spans.at(1).total.energy_j);
  EXPECT_DOUBLE_EQ(summary.gpus.at(0).coverage(Metric::energy_j), 0.5);
}

TEST(Spans, KnowHowMuchOfTheirTimeWasRead) {
  constexpr std::array kMetrics{Metric::utilization_pct, Metric::memory_used_mib,
                                Metric::job_memory_mib};
  MadeTape tape(60'000);
  tape.gpu("A");
  for (const Metric metric : kMetrics)
    tape.series(1, metric,
                [](Millis ms) { return ms <= 40'000 ? std::optional(90) : std::nullopt; });
  MarkBatch batch{7, {}, 0, {}};
  for (Millis ms = 0; ms < 60'000; ms += 500) {
    batch.marks.push_back(at(ms, span_begin, 1, ms < 20'000 ? "read" : "half read"));
    batch.marks.push_back(at(ms + 400, span_end));
  }
  tape.writer.write(batch);
  const Summary summary = whole_summary(tape);
  for (const Metric metric : kMetrics) {
    EXPECT_EQ(summary.spans.at(0).gpus->at(0).coverage(metric), 1);
    EXPECT_NEAR(summary.spans.at(1).gpus->at(0).coverage(metric), 0.5, 0.02);
  }
}

TEST(Spans, OfASecondOrTwoHaveNoSlowRates) {
  MadeTape tape(9000);
  tape.gpu("A");
  for (Millis ms = 0; ms <= 9000; ms += 1000)
    tape.writer.add({1, Metric::sm_active_pct}, {ms, 500, 1000});
  tape.writer.write(MarkBatch{7,
                              {},
                              0,
                              {at(0, span_begin, 1, "long"), at(4500, span_end),
                               at(4500, span_begin, 1, "short"), at(6000, span_end)}});
  const Summary summary = whole_summary(tape);
  EXPECT_DOUBLE_EQ(summary.spans.at(0).total.metrics[Metric::sm_active_pct]->mean, 50);
  EXPECT_THAT(summary.spans.at(1).gpus->at(0).device.missing[Metric::sm_active_pct],
              testing::HasSubstr("too seldom"));
}

TEST(Spans, DoNotTakeThePeakThatWasReadBeforeThem) {
  MadeTape tape(4000);
  tape.gpu("A");
  const auto mib = [](Millis ms) { return ms <= 1000 ? 9000 : 1000; };
  for (const Metric metric : {Metric::memory_used_mib, Metric::job_memory_mib})
    tape.series(1, metric, mib);
  tape.writer.write(MarkBatch{7,
                              {},
                              0,
                              {at(0, span_begin, 1, "train"), at(1010, span_end),
                               at(1010, span_begin, 1, "validation"), at(4000, span_end)}});
  const Summary summary = whole_summary(tape);
  EXPECT_EQ(summary.spans.at(0).total.job_memory_peak_mib->value, 9000);
  EXPECT_EQ(summary.spans.at(1).total.job_memory_peak_mib->value, 1000);
  EXPECT_EQ(summary.spans.at(1).total.metrics[Metric::memory_used_mib]->max, 1000);
}

TEST(Spans, OfManyNamesEachGetTheirOwnFigures) {
  constexpr Millis kNames = 45;
  MadeTape tape(1000 * kNames);
  tape.gpu("A");
  tape.series(1, Metric::memory_used_mib, [](Millis ms) { return 100 + (ms - 1) / 1000; });
  MarkBatch batch{7, {}, 0, {}};
  for (Millis i = 0; i < kNames; ++i) {
    batch.marks.push_back(at(1000 * i + 10, span_begin, 1, std::to_string(i)));
    batch.marks.push_back(at(1000 * i + 990, span_end));
  }
  tape.writer.write(batch);
  const Summary summary = whole_summary(tape);
  ASSERT_EQ(summary.spans.size(), kNames);
  for (const SpanSummary& span : summary.spans) {
    EXPECT_EQ(span.total.metrics[Metric::memory_used_mib].value().max,
              100 + std::stoi(span.group.name));
  }
}

class Epochs : public testing::Test {
 protected:
  Epochs() {
    tape.gpu("A");
    // Power has no lag to allow for.
    tape.series(1, Metric::power_w, [](Millis ms) {
      return ms > 10'000 && ms <= 30'000 ? 100 : ms > 40'000 && ms <= 60'000 ? 300 : 10;
    });
    tape.writer.write(MarkBatch{7,
                                {},
                                0,
                                {at(10'000, span_begin, 1, "epoch"), at(30'000, span_end, 1),
                                 at(35'000, span_begin, 2, "blink"), at(35'020, span_end, 2),
                                 at(40'000, span_begin, 3, "epoch"), at(60'000, span_end, 3),
                                 at(65'000, span_begin, 4, "save")}});
  }

  MadeTape tape{70'000};
};

TEST_F(Epochs, LeaveOutWhatLiesBetweenThem) {
  for (const bool through_rollups : {false, true}) {
    TapeSet tapes = tape_set(tape.reader(through_rollups));
    const SpanSummary epochs = summarize(tapes).spans.at(0);
    EXPECT_EQ(epochs.group.count, 2);
    EXPECT_DOUBLE_EQ(epochs.duration_s, 40);
    EXPECT_DOUBLE_EQ(epochs.gpus->at(0).metrics[Metric::power_w]->mean, 200);
    EXPECT_DOUBLE_EQ(*summarize_span(tapes, "epoch", 1).total.energy_j, 6000);
    EXPECT_EQ(summarize_span(tapes, "epoch", {}).duration_ms, 40'000);
  }
}

TEST_F(Epochs, AShortSpanSaysSoAndAnOpenOneRunsToTheEnd) {
  TapeSet tapes = tape_set(tape.reader());
  const Summary summary = summarize(tapes);
  for (const GpuSummary& gpu :
       {summary.spans.at(1).gpus->at(0), summarize_span(tapes, "blink", 0).gpus.at(0)}) {
    EXPECT_FALSE(gpu.energy_j);
    EXPECT_THAT(gpu.device.missing[Metric::power_w], testing::HasSubstr("shorter"));
  }
  EXPECT_TRUE(summary.spans.at(2).group.instances.at(0).is_open);
  EXPECT_DOUBLE_EQ(summary.spans.at(2).duration_s, 5);
  EXPECT_THROW(summarize_span(tapes, "epoch", 2), Error);
}

}  // namespace
}  // namespace gputape::analysis
