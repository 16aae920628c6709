#include "recorder/work/work_meter.hpp"

#include <gmock/gmock.h>

#include "model/mark_tally.hpp"
#include "support/manual_clock.hpp"
#include "tape/fixtures.hpp"

namespace gputape::recorder {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

constexpr double kTrain = 11;
constexpr double kValidation = 12;

// A job that tells of its work as an instrumented one does, and what its tape then says.
class Metering : public testing::Test, MarkListener {
 protected:
  void pass(Millis length_ms) { now_us += length_ms * 1000; }
  void note(NoteKind kind, double value = 0, std::string text = "1", std::uint32_t pid = 7) {
    meter.gather({now_us, pid, kind, value, std::move(text)});
  }
  void iterate(double loader) {
    note(NoteKind::iteration_begin, loader);
    note(NoteKind::no_batch);
  }
  void fetch(double loader, Millis wait_ms, Millis work_ms) {
    note(NoteKind::fetch_begin, loader);
    pass(wait_ms);
    note(NoteKind::fetch_end, 8);
    pass(work_ms);
  }
  void exhaust(double loader) {
    note(NoteKind::fetch_begin, loader);
    note(NoteKind::no_batch);
  }
  void step(double optimizer = 1) { note(NoteKind::optimizer_step, optimizer); }
  void mark(MarkKind kind) {
    MarkBatch batch{7, std::nullopt, 0, {{now_us, kind, 1, ""}}};
    meter.see(batch);
    recording_.write(batch);
  }

  void finish() {
    meter.take_until(now_us);
    meter.finish();
    meter.describe(job);
    recording_.finish({});
    written_.emplace(tape::open_bytes(bytes_));
    MarkDecoder decoder;
    tape::open_bytes(bytes_).for_each<MarkBatch>([&](const MarkBatch& batch) {
      for (const Mark& of : batch.marks) decoder.take(of, of.time_us, *this);
    });
    decoder.finish(now_us, *this);
  }

  double counted(TimeRange when = {}) {
    TallyBuilder builder(MetricKind::counter, when);
    for (const Sample& sample : series({kHost, Metric::count_0})) builder.add(sample);
    return builder.tally().weighted_sum;
  }
  const std::vector<Sample>& series(SeriesKey key) { return written_->series[key]; }
  Recording& recording() { return recording_; }

  std::int64_t now_us = 1'000'000;
  std::vector<std::pair<Millis, Millis>> steps;  // the wait and the step
  int waits = 0;
  std::string left_open;
  std::vector<std::string> warnings;
  Job job;

 private:
  void take_step(const DecodedStep& of) override {
    steps.emplace_back(of.waited_us() / 1000, (of.end_us - of.begin_us) / 1000);
    waits += of.wait_us ? 1 : 0;
  }
  void take_open_step(const DecodedStep& /*step*/, bool has_begun) override {
    left_open = has_begun ? "step" : "wait";
  }

  ManualClock clock_;
  std::string bytes_;
  Recording recording_{tape::appending_to(bytes_), clock_};
  std::optional<tape::Contents> written_;

 protected:
  WorkMeter meter{recording_, [this](const std::string& text) { warnings.push_back(text); }};
};

TEST_F(Metering, AStepHasTheWaitsOfAllItsBatchesAndLastsUntilTheNextIsAskedFor) {
  iterate(kTrain);
  for (int i = 0; i < 2; ++i) {
    for (int batch = 0; batch < 3; ++batch) fetch(kTrain, 10, 20);
    step();
    pass(200);
  }
  exhaust(kTrain);
  finish();
  EXPECT_THAT(steps, ElementsAre(Pair(30, 260), Pair(30, 260)));
  EXPECT_EQ(counted(), 48);
  EXPECT_THAT(job.counts, ElementsAre("samples"));
  EXPECT_TRUE(job.has_instrumented_steps);
  EXPECT_EQ(left_open, "");
}

TEST_F(Metering, AnEvaluationIsInNoStepEvenIfItFetchesWithGradientsOn) {
  for (int epoch = 0; epoch < 2; ++epoch) {
    iterate(kValidation);
    for (int batch = 0; batch < 5; ++batch) fetch(kValidation, 100, 3000);
    iterate(kTrain);
    fetch(kTrain, 10, 20);
    step();
    exhaust(kTrain);
  }
  fetch(kValidation, 100, 3000);
  finish();
  EXPECT_THAT(steps, ElementsAre(Pair(10, 20), Pair(10, 20)));
  EXPECT_EQ(counted(), 16);
  EXPECT_EQ(left_open, "");
}

TEST_F(Metering, ALookAtTheDataIsNoWork) {
  iterate(kTrain);
  fetch(kTrain, 500, 9000);
  iterate(kTrain);
  fetch(kTrain, 10, 20);
  step();
  finish();
  EXPECT_THAT(steps, ElementsAre(Pair(10, 20)));
  EXPECT_EQ(counted(), 8);
}

TEST_F(Metering, BatchesLeftOverFromAnEpochCountInTheNextStepButNotThePauseBetween) {
  fetch(kTrain, 10, 20);
  step();
  fetch(kTrain, 10, 20);
  exhaust(kTrain);
  pass(60'000);
  iterate(kTrain);
  fetch(kTrain, 10, 20);
  step();
  finish();
  EXPECT_THAT(steps, ElementsAre(Pair(10, 20), Pair(10, 20)));
  EXPECT_EQ(counted(), 24);
}

TEST_F(Metering, TwoLoadersAndTwoOptimizersMakeOneStep) {
  for (int i = 0; i < 2; ++i) {
    fetch(kTrain, 10, 0);
    fetch(kTrain + 5, 5, 20);
    step(1);
    pass(30);
    step(2);
  }
  finish();
  EXPECT_THAT(steps, ElementsAre(Pair(15, 50), Pair(15, 50)));
  EXPECT_EQ(counted(), 32);
}

TEST_F(Metering, WithNoLoaderAStepRunsFromTheOneBeforeOrFromTheOptimizersMaking) {
  for (const double optimizer : {1, 2}) {
    pass(3000);
    note(NoteKind::interruption);
    for (const Millis length_ms : {40, 50}) {
      pass(length_ms);
      step(optimizer);
    }
  }
  pass(900);
  finish();
  EXPECT_THAT(steps, ElementsAre(Pair(0, 40), Pair(0, 50), Pair(0, 40), Pair(0, 50)));
  EXPECT_TRUE(job.counts.empty());
}

TEST_F(Metering, AStepOnABatchThatIsUsedAgainWaitsForNoTimeAndIsToldOf) {
  fetch(kTrain, 40, 20);
  step();
  for (int i = 0; i < 2; ++i) {
    pass(20);
    step();
  }
  finish();
  EXPECT_THAT(steps, ElementsAre(Pair(40, 20), Pair(0, 20), Pair(0, 20)));
  EXPECT_EQ(waits, 3);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("counts a batch only once")));
}

TEST_F(Metering, WhatFollowsTheLastStepForLongIsNotPartOfIt) {
  fetch(kTrain, 10, 20);
  step();
  pass(30'000);
  fetch(kTrain, 10, 20);
  finish();
  EXPECT_THAT(steps, ElementsAre(Pair(10, 20)));
  EXPECT_EQ(left_open, "step");
}

TEST_F(Metering, AJobThatIsStuckInALaterBatchIsSeenToWait) {
  fetch(kTrain, 10, 20);
  step();
  fetch(kTrain, 10, 20);
  note(NoteKind::fetch_begin, kTrain);
  pass(60'000);
  finish();
  EXPECT_EQ(steps.size(), 1);
  EXPECT_EQ(left_open, "wait");
}

TEST_F(Metering, AJobsOwnMarksTakeOver) {
  for (int i = 0; i < 2; ++i) {
    fetch(kTrain, 10, 0);
    mark(MarkKind::step_begin);
    pass(20);
    step();
    pass(5);
    mark(MarkKind::step_end);
  }
  finish();
  EXPECT_THAT(steps, ElementsAre(Pair(0, 25), Pair(0, 25)));
  EXPECT_FALSE(job.has_instrumented_steps);
  EXPECT_TRUE(job.counts.empty());
}

TEST_F(Metering, CountsOnEitherSideOfASpansEdgeStayThereWithinOneMillisecond) {
  now_us = 2'000'100;
  note(NoteKind::count, 5, "tokens");
  now_us += 100;
  mark(MarkKind::span_end);
  now_us += 100;
  note(NoteKind::count, 70, "tokens");
  finish();
  EXPECT_EQ(counted({0, 2000}), 5);
  EXPECT_EQ(counted({2000, 3000}), 70);
}

TEST_F(Metering, ACountBetweenTwoEdgesOfOneMicrosecondGetsAMillisecondOfItsOwn) {
  constexpr std::int64_t kNowUs = 2'000'500;
  MarkBatch batch{7, std::nullopt, 0, {}};
  for (const MarkKind kind : {MarkKind::span_end, MarkKind::span_begin, MarkKind::span_begin}) {
    const size_t before = batch.marks.size();
    meter.gather({kNowUs, 7, NoteKind::count, std::pow(10, before), "tokens", before});
    batch.marks.push_back({kNowUs, kind, before + 1, ""});
  }
  meter.gather({kNowUs, 7, NoteKind::count, 1000, "tokens", 3});
  meter.see(batch);
  now_us = kNowUs;
  finish();
  const auto edge_ms = [&](size_t i) { return batch.marks[i].time_us / 1000; };
  EXPECT_EQ(counted({0, edge_ms(0)}), 1);
  EXPECT_EQ(counted({edge_ms(0), edge_ms(1)}), 10);
  EXPECT_EQ(counted({edge_ms(1), edge_ms(2)}), 100);
  EXPECT_EQ(counted({edge_ms(2), 3000}), 1000);
  EXPECT_EQ(edge_ms(2), 2002);
}

TEST_F(Metering, AShortSpanKeepsItsLengthWhateverIsCounted) {
  MarkBatch batch{7, std::nullopt, 0, {}};
  batch.marks = {{2'000'100, MarkKind::span_begin, 1, "log"},
                 {2'000'110, MarkKind::span_end, 1, ""}};
  const MarkBatch made = batch;
  meter.gather({2'000'105, 7, NoteKind::count, 1, "lines", 1});
  meter.see(batch);
  EXPECT_EQ(batch.marks, made.marks);
}

TEST_F(Metering, CountsOfProcessesAddUpWhicheverRingIsReadFirst) {
  pass(400);
  for (int i = 0; i < 10; ++i) note(NoteKind::count, 0.3, "audio_s", 8);
  pass(-300);
  note(NoteKind::count, 4, "audio_s", 9);
  pass(1000);
  finish();
  EXPECT_EQ(counted({0, 1200}), 4);
  EXPECT_EQ(counted(), 7);
}

TEST_F(Metering, CountsThatCannotBeKeptAreToldOfAndCostNoOthers) {
  note(NoteKind::count, 3, "first");
  for (const double amount : {-1.0, std::nan(""), 2e15}) note(NoteKind::count, amount, "first");
  for (int i = 0; i < 8; ++i) note(NoteKind::count, 1, std::to_string(i));
  finish();
  EXPECT_EQ(counted(), 3);
  EXPECT_EQ(job.counts.size(), 8);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("0 or more"), HasSubstr("0 or more"),
                                    HasSubstr("10^15"), HasSubstr("8 names")));
}

TEST_F(Metering, TheAllocatorsOfLivingProcessesOnAGpuAddUp) {
  DeviceInfo device;
  device.source = 2;
  device.uuid = "GPU-abcd";
  recording().write(device);
  note(NoteKind::allocated, 3 << 20, "abcd", 8);
  note(NoteKind::allocated, 4 << 20, "abcd", 9);
  note(NoteKind::allocated, 9 << 20, "another", 9);
  meter.take_until(now_us);
  meter.end_process(8);
  note(NoteKind::allocated, 5 << 20, "abcd", 9);
  finish();
  std::vector<Stored> levels;
  for (const Sample& of : series({2, Metric::allocator_allocated_mib})) levels.push_back(of.value);
  EXPECT_THAT(levels, ElementsAre(3, 7, 5));
}

}  // namespace
}  // namespace gputape::recorder
