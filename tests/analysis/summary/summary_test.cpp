#include "analysis/summary/summary.hpp"

#include <gtest/gtest.h>

#include "analysis/series/buckets.hpp"
#include "analysis/summarize.hpp"
#include "support/made_tape.hpp"

namespace gputape::analysis {
namespace {

using enum Metric;

Summary summary_of(MadeTape& tape, TimeRange range = {}) {
  TapeSet tapes = tape_set(tape.reader());
  return summarize(tapes, range, 10);
}

MadeTape::Curve joules_at(double watts) {
  return [watts](Millis time_ms) { return watts * to_seconds(time_ms); };
}

MadeTape::Curve level_during(double level, Millis from_ms, Millis to_ms) {
  return [=](Millis time_ms) { return from_ms <= time_ms && time_ms < to_ms ? level : 0; };
}

TEST(Summary, WindowsLookBackAndLevelsHold) {
  MadeTape tape(1000);
  tape.gpu("A");
  tape.series(1, utilization_pct, level_during(100, 1000, 2000));
  tape.series(1, memory_used_mib, level_during(100, 1000, 2000));
  const auto metrics = summary_of(tape).gpus.at(0).metrics;
  EXPECT_DOUBLE_EQ(metrics[utilization_pct]->mean, 10);
  EXPECT_DOUBLE_EQ(*metrics[utilization_pct]->sd, 30);
  EXPECT_DOUBLE_EQ(metrics[memory_used_mib]->mean, 0);
  EXPECT_EQ(metrics[memory_used_mib]->max, 100);
}

TEST(Summary, AGapCountsForNothing) {
  MadeTape tape(10'000);
  tape.gpu("A");
  tape.series(1, power_w, [](Millis time_ms) {
    return time_ms > 2000 && time_ms < 8000 ? std::nullopt : std::optional(100.0);
  });
  const GpuSummary gpu = summary_of(tape).gpus.at(0);
  EXPECT_DOUBLE_EQ(gpu.metrics[power_w]->covered_s, 4);
  EXPECT_DOUBLE_EQ(gpu.energy_j->value, 400);
  EXPECT_TRUE(gpu.curves[power_w][0]);
  EXPECT_FALSE(gpu.curves[power_w][5]);
}

TEST(Summary, EnergyIsTheCountersUnlessItIsFrozen) {
  MadeTape tape(2000);
  for (const SourceId source : {1, 2}) {
    tape.gpu(std::to_string(source));
    tape.constant(source, power_w, 100);
  }
  tape.series(1, energy_j, joules_at(110));
  tape.constant(2, energy_j, 0);
  const Summary summary = summary_of(tape);
  EXPECT_EQ(summary.gpus[0].energy_j->method, kByCounter);
  EXPECT_EQ(summary.gpus[1].energy_j->method, kByPower);
  EXPECT_DOUBLE_EQ(*summary.total.energy_j, 420);
}

TEST(Summary, ATotalWithAnUnknownPartIsUnknown) {
  MadeTape tape(2000);
  tape.gpu("A");
  tape.gpu("B").job_memory_method = JobMemoryMethod::unknown;
  tape.constant(1, power_w, 100);
  tape.constant(1, job_memory_mib, 100);
  tape.constant(kHost, job_memory_mib, 100);
  const Summary summary = summary_of(tape);
  EXPECT_FALSE(summary.total.energy_j);
  EXPECT_FALSE(summary.total.job_memory_peak_mib);
  EXPECT_FALSE(summary.gpus[1].device.missing[power_w].empty());
  EXPECT_TRUE(summary.gpus[0].device.missing[power_w].empty());
}

TEST(Summary, ASharedGpusEnergyIsSplitByUtilization) {
  MadeTape tape(2000);
  tape.gpu("A");
  tape.series(1, energy_j, joules_at(100));
  tape.constant(1, other_processes, 1);
  tape.constant(1, utilization_pct, 80);
  tape.constant(1, job_utilization_pct, 20);
  const Measurement share = summary_of(tape).gpus[0].job_energy_j.value();
  EXPECT_DOUBLE_EQ(share.value, 50);
  EXPECT_EQ(share.method, kByShare);
}

TEST(Summary, MigInstancesCountTheirBoardOnce) {
  MadeTape tape(1000);
  for (const SourceId source : {1, 2}) {
    DeviceInfo& instance = tape.gpu("MIG-" + std::to_string(source));
    instance.parent_uuid = "GPU-A";
    instance.mig_index = static_cast<int>(source);
    tape.series(source, energy_j, joules_at(100));
  }
  const Summary summary = summary_of(tape);
  EXPECT_DOUBLE_EQ(*summary.total.energy_j, 100);
  EXPECT_FALSE(summary.total.job_energy_j);
}

TEST(Summary, ARangeTakesOnlyItsPart) {
  MadeTape tape(10'000);
  tape.gpu("A");
  tape.series(1, energy_j, joules_at(100));
  tape.series(1, job_memory_mib, level_during(5000, 1000, 2000));
  const Summary summary = summary_of(tape, {3050, 5550});
  EXPECT_DOUBLE_EQ(*summary.total.energy_j, 250);
  EXPECT_EQ(summary.total.job_memory_peak_mib->value, 0);
}

TEST(Summary, RollupsGiveTheSameFiguresAsSamples) {
  MadeTape tape(200'000);
  tape.gpu("A");
  tape.series(1, utilization_pct, [](Millis time_ms) { return time_ms / 100 * 37 % 101; });
  tape.series(1, memory_used_mib, level_during(9000, 77'700, 77'800));
  TapeSet plain = tape_set(tape.reader());
  TapeSet rolled = tape_set(tape.reader(true));
  const TimeRange range{12'345, 180'001};
  const Statistics expected = *summarize(plain, range, 8).gpus[0].metrics[utilization_pct];
  const GpuSummary gpu = summarize(rolled, range, 8).gpus[0];
  EXPECT_DOUBLE_EQ(gpu.metrics[utilization_pct]->mean, expected.mean);
  EXPECT_EQ(gpu.metrics[utilization_pct]->p95, expected.p95);
  EXPECT_EQ(gpu.metrics[utilization_pct]->count, expected.count);
  EXPECT_EQ(gpu.curves[memory_used_mib][3]->highest, 9000);
}

TEST(SeveralTapes, OverlapAndCopiesCountOnce) {
  MadeTape first(4000);
  MadeTape second(4000, 2000);
  for (MadeTape* tape : {&first, &second}) {
    tape->gpu("A");
    tape->series(1, energy_j, joules_at(100));
  }
  TapeSet tapes = tape_set(second.reader(), first.reader(), first.reader());
  const Summary summary = summarize(tapes);
  ASSERT_EQ(summary.gpus.size(), 1);
  EXPECT_EQ(summary.jobs.size(), 2);
  EXPECT_NEAR(*summary.total.energy_j, 600, 0.2);
}

// Two ranks on one GPU, with a display server, and with a stranger from 3 s on if asked for.
GpuSummary gpu_of_two_ranks(bool has_stranger, TimeRange range = {}) {
  std::vector<tape::TapeReader> readers;
  for (const std::uint32_t own : {11U, 12U}) {
    MadeTape tape(4000);
    tape.gpu("A");
    tape.series(1, energy_j, joules_at(100));
    tape.constant(1, utilization_pct, 80);
    tape.series(1, job_utilization_pct, [own](Millis ms) {
      return own == 11 ? 10 : ms <= 1000 ? 60 : 20;
    });
    tape.series(1, other_processes, [=](Millis ms) { return has_stranger && ms >= 3000 ? 2 : 1; });
    tape.writer.write(
        ProcessList{0, 1, {{5, 9, false, "Xorg"}, {11, 9, own == 11, ""}, {12, 9, own == 12, ""}}});
    readers.push_back(tape.reader());
  }
  TapeSet tapes(std::move(readers));
  return summarize(tapes, range).gpus.at(0);
}

TEST(SeveralTapes, RanksOnOneGpuAreNoStrangersToEachOther) {
  const GpuSummary alone = gpu_of_two_ranks(false);
  EXPECT_NEAR(alone.metrics[job_utilization_pct]->mean, 40, 0.1);
  EXPECT_EQ(std::pair(alone.job_energy_j->value, alone.job_energy_j->method),
            std::pair(400.0, kWholeGpu));

  const GpuSummary shared = gpu_of_two_ranks(true);
  EXPECT_TRUE(shared.is_shared);
  EXPECT_NEAR(shared.job_energy_j->value, 200, 0.5);
  EXPECT_EQ(gpu_of_two_ranks(true, {0, 2500}).job_energy_j->method, kWholeGpu);
}

TEST(SeveralTapes, ThePeakIsSimultaneous) {
  MadeTape first(4000);
  MadeTape second(4000, 1000);
  first.gpu("A");
  second.gpu("A");
  for (const SourceId source : {kHost, SourceId{1}}) {
    first.series(source, job_memory_mib, [](Millis time_ms) { return time_ms < 1000 ? 900 : 300; });
    second.series(source, job_memory_mib, level_during(700, 1000, 2000));
  }
  TapeSet tapes = tape_set(first.reader(), second.reader());
  const Summary summary = summarize(tapes);
  EXPECT_EQ(summary.total.job_memory_peak_mib->value, 1000);
  EXPECT_NEAR(summary.gpus[0].metrics[job_memory_mib]->mean, (900 + 3 * 300 + 700) / 5.0, 1);
}

}  // namespace
}  // namespace gputape::analysis
