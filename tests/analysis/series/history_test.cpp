#include "analysis/series/history.hpp"

#include <gmock/gmock.h>

#include "analysis/marks/step_counter.hpp"
#include "analysis/summarize.hpp"
#include "analysis/summary/summary.hpp"
#include "support/made_tape.hpp"

namespace gputape::analysis {
namespace {

constexpr Millis kHistoryStartMs = 1'700'000'000'000;
constexpr Millis kHistoryLengthMs = 600'000;

// Power that keeps changing, with one spike and one gap.
TapeSet uneven_tape(bool through_rollups) {
  MadeTape tape(kHistoryLengthMs);
  tape.gpu("GPU-a");
  for (const Metric metric : {Metric::power_w, Metric::memory_used_mib}) {
    tape.series(1, metric, [](Millis time_ms) -> std::optional<double> {
      if (time_ms > 100'000 && time_ms < 200'000) return std::nullopt;
      return time_ms == 333'300 ? 999 : 100 + time_ms % 700;
    });
  }
  return tape_set(tape.reader(through_rollups));
}

History history_of(Millis to_ms, Millis step_ms) {
  return {TimeRange{0, to_ms}.shifted(kHistoryStartMs),
          {step_ms, {Metric::power_w, Metric::memory_used_mib}}};
}

TEST(History, KeepsItsGpusApartAfterOneThatWasNotYetDescribed) {
  MadeTape early(1000);
  early.constant(1, Metric::power_w, 100);
  MadeTape later(2000);
  for (const char* uuid : {"GPU-a", "GPU-b", "GPU-c"}) {
    DeviceInfo& device = later.gpu(uuid);
    device.vendor = device.source == 1 ? kAmd : kNvidia;
    later.constant(device.source, Metric::power_w, 100);
  }
  History history = history_of(2000, 1000);
  TapeSet tapes = tape_set(early.reader());
  history.read(tapes);
  ASSERT_EQ(history.gpus().size(), 1);
  tapes = tape_set(later.reader());
  for (int look = 0; look < 2; ++look) history.read(tapes);
  std::vector<std::string> uuids;
  for (const GpuHistory& gpu : history.gpus()) uuids.push_back(gpu.identity + gpu.device.uuid);
  EXPECT_THAT(uuids, testing::ElementsAre("GPU-bGPU-b", "GPU-cGPU-c", "GPU-aGPU-a"));
}

TEST(History, AgreesWithTheSummaryAtAnyStep) {
  for (const Millis step_ms : {30, 1000, 7000, 20'000}) {
    TapeSet tapes = uneven_tape(true);
    History history = history_of(kHistoryLengthMs, step_ms);
    history.read(tapes);
    const Summary summary = summarize(tapes);
    for (const Metric metric : {Metric::power_w, Metric::memory_used_mib}) {
      const Buckets& curve = *history.gpus()[0].series[metric].curve;
      const Buckets::Cell all = curve.merged({0, TimeRange::kForever});
      EXPECT_NEAR(from_stored(metric, all.mean()), summary.gpus[0].metrics[metric]->mean, 0.001)
          << step_ms;
      EXPECT_EQ(all.highest, to_stored(metric, 999));
      EXPECT_TRUE(curve.merged(TimeRange{130'000, 170'000}.shifted(kHistoryStartMs)).empty());
    }
  }
}

TEST(History, TakesAConstantSeriesFromRollupsAsFromItsReadings) {
  const auto read = [](bool through_rollups) {
    MadeTape tape(kHistoryLengthMs);
    tape.gpu("GPU-a");
    for (const Metric metric : {Metric::power_w, Metric::memory_used_mib}) {
      tape.series(1, metric, [](Millis time_ms) -> std::optional<double> {
        if (time_ms > 101'500 && time_ms < 103'500) return std::nullopt;
        if (time_ms > 200'000 && time_ms < 210'000) return std::nullopt;
        return time_ms < 333'300 ? 100 : 200;
      });
    }
    TapeSet tapes = tape_set(tape.reader(through_rollups));
    History history = history_of(kHistoryLengthMs, 700);
    history.read(tapes);
    return history.gpus()[0].series;
  };
  const PerMetric<SeriesHistory> quick = read(true);
  const PerMetric<SeriesHistory> slow = read(false);
  for (const Metric metric : {Metric::power_w, Metric::memory_used_mib}) {
    EXPECT_EQ(quick[metric].last, slow[metric].last);
    EXPECT_EQ(quick[metric].integral, slow[metric].integral);
    EXPECT_EQ(quick[metric].covered_ms, slow[metric].covered_ms);
    for (size_t i = 0; i < slow[metric].curve->size(); ++i) {
      const Buckets::Cell& ours = quick[metric].curve->cells()[i];
      const Buckets::Cell& theirs = slow[metric].curve->cells()[i];
      ASSERT_NEAR(ours.weight, theirs.weight, 1e-3) << i;
      ASSERT_EQ(std::pair(ours.lowest, ours.highest), std::pair(theirs.lowest, theirs.highest))
          << i;
    }
  }
}

TEST(History, ForgetsAGpuThatWasReadBeforeItWasDescribed) {
  History history = history_of(kHistoryLengthMs, 1000);
  for (const bool is_described : {false, true}) {
    MadeTape tape(1000);
    if (is_described) tape.gpu("A");
    tape.constant(1, Metric::power_w, 100);
    TapeSet tapes = tape_set(tape.reader());
    history.read(tapes);
    ASSERT_EQ(history.gpus().size(), 1);
    EXPECT_EQ(history.gpus()[0].device.uuid.empty(), !is_described);
  }
}

TEST(History, ReadInPiecesIsAsReadAtOnce) {
  TapeSet tapes = uneven_tape(false);
  History whole = history_of(kHistoryLengthMs, 1000);
  whole.read(tapes);
  History pieces = history_of(0, 1000);
  for (Millis to_ms = 0; to_ms <= kHistoryLengthMs; to_ms += 18'750) {
    pieces.slide_to(TimeRange{to_ms - 60'000, to_ms}.shifted(kHistoryStartMs));
    pieces.read(tapes);
  }
  const SeriesHistory& course = pieces.gpus()[0].series[Metric::power_w];
  EXPECT_EQ(course.integral, whole.gpus()[0].series[Metric::power_w].integral);
  EXPECT_EQ(course.curve->cells().size(), 61);
}

TEST(History, HasNoCurrentReadingInAGap) {
  TapeSet tapes = uneven_tape(false);
  History history = history_of(105'000, 1000);
  history.read(tapes);
  EXPECT_TRUE(history.gpus()[0].is_answering(kHistoryStartMs + 100'500));
  EXPECT_FALSE(history.gpus()[0].is_answering(kHistoryStartMs + 105'000));
}

TEST(History, ListsTheProcessesOfItsRangeWithTheirPeaksInIt) {
  MadeTape tape(100'000);
  tape.gpu("GPU-a");
  tape.writer.write(ProcessList{0, 1, {{1, 900, false, "early"}, {2, 5000, false, "lasting"}}});
  tape.writer.write(ProcessList{10'000, 1, {{2, 300, false, "lasting"}}});
  tape.writer.write(ProcessList{60'000, 1, {{2, 200, false, "lasting"}, {3, 70, true, "brief"}}});
  tape.writer.write(ProcessList{70'000, 1, {{2, 200, false, "lasting"}}});
  TapeSet tapes = tape_set(tape.reader());
  History history(TimeRange{50'000, 100'000}.shifted(kHistoryStartMs), {});
  history.read(tapes);
  const auto& uses = history.gpus()[0].processes;
  ASSERT_EQ(uses.size(), 2);
  EXPECT_EQ(uses[0].process.name, "brief");
  EXPECT_EQ(uses[0].gone_ms, kHistoryStartMs + 70'000);
  EXPECT_EQ(uses[1].peak_mib, 300);
  EXPECT_EQ(uses[1].gone_ms, std::nullopt);
}

TEST(History, TakesTheProcessOfEachRankForTheJobs) {
  MadeTape first(10'000);
  MadeTape second(10'000);
  for (MadeTape* tape : {&first, &second}) {
    tape->gpu("GPU-a");
    tape->writer.write(ProcessList{
        0, 1, {{1, 9, tape == &first, "a"}, {2, 9, tape == &second, "b"}, {3, 9, false, "c"}}});
  }
  TapeSet tapes = tape_set(first.reader(), second.reader());
  History history(TimeRange{0, 10'000}.shifted(kHistoryStartMs), {});
  history.read(tapes);
  std::string own;
  for (const ProcessUse& use : history.gpus()[0].processes)
    own += use.process.in_job ? use.process.name : "";
  EXPECT_EQ(own, "ab");
}

TEST(StepCounter, CountsEachStepOnceAndItsRateFallsWhenStepsStop) {
  MadeTape tape(100'000);
  for (std::int64_t begin_us = 0; begin_us < 100'000'000; begin_us += 250'000) {
    tape.writer.write(MarkBatch{7,
                                0,
                                0,
                                {{begin_us, client::MarkKind::step_begin, 0, ""},
                                 {begin_us + 200'000, client::MarkKind::step_end, 0, ""}}});
  }
  StepCounter counter;
  for (const bool through_rollups : {false, true}) {
    TapeSet tapes = tape_set(tape.reader(through_rollups));
    counter.read(tapes);
  }
  const StepCounter::Totals& totals = counter.totals().at({"node1", 0});
  EXPECT_EQ(totals.count, 400);
  EXPECT_NEAR(totals.step_s, 80, 1e-6);
  EXPECT_EQ(totals.wait_s, std::nullopt);
  EXPECT_NEAR(totals.per_second(kHistoryStartMs + 100'000).value_or(0), 4, 0.01);
  EXPECT_EQ(totals.per_second(kHistoryStartMs + 200'000), 0);
}

}  // namespace
}  // namespace gputape::analysis
