// The short cuts for long tapes must not change what is read off them.

#include <gtest/gtest.h>

#include <random>

#include "analysis/diagnosis/timeline/timeline.hpp"
#include "analysis/series/series.hpp"
#include "tape/fixtures.hpp"

namespace gputape::analysis {
namespace {

void expect_same_trace(const Buckets& got, const Buckets& expected) {
  ASSERT_EQ(got.size(), expected.size());
  for (size_t i = 0; i < got.size(); ++i) {
    ASSERT_EQ(got[i].has_value(), expected[i].has_value()) << i;
    if (!got[i]) continue;
    EXPECT_NEAR(got[i]->mean, expected[i]->mean, 1e-6) << i;
    EXPECT_NEAR(got[i]->covered_ms, expected[i]->covered_ms, 1e-3) << i;
    EXPECT_EQ(got[i]->lowest, expected[i]->lowest) << i;
    EXPECT_EQ(got[i]->highest, expected[i]->highest) << i;
  }
}

// Every 5 s has a pause of its own, so no rollup can stand in for the utilization.
TapeSet paused_run(Millis block_ticks, tape::Offset read_whole_bytes) {
  std::string bytes;
  tape::TapeWriter writer(tape::appending_to(bytes), {}, {5, 4});
  std::mt19937 random(1);
  const auto below = [&](unsigned limit) { return static_cast<Stored>(random() % limit); };
  Millis now = 0;
  for (Millis tick = 1; tick <= 15'000; ++tick) {
    now += tick % 1777 == 0 ? 3000 : 100 + below(3);
    writer.add({1, Metric::utilization_pct}, {now, tick % 50 / 15 == 1 ? 0 : 50 + below(50), 100});
    writer.add(tape::kPower, {now, 10'000 + below(30'000), 100});
    writer.add({1, Metric::memory_used_mib}, {now, 1000 + tick / 333, 100});
    if (tick % block_ticks == 0) writer.flush();
  }
  writer.finish({now});
  std::vector<tape::TapeReader> tapes;
  tapes.push_back(tape::open_bytes(bytes, read_whole_bytes));
  return TapeSet(std::move(tapes));
}

constexpr std::array kPausedRunMetrics{Metric::utilization_pct, Metric::power_w,
                                       Metric::memory_used_mib};

TEST(LongTape, ItsTimelineIsThatOfSingleReadings) {
  TapeSet singly = paused_run(1, tape::TapeReader::kReadWholeBytes);
  const GpuTimeline expected = read_timeline(singly, singly.span(), 700).gpus.at(0);
  EXPECT_GT(expected.pauses.size(), 290U);
  for (const tape::Offset way : tape::kBothWays) {
    TapeSet tapes = paused_run(10, way);
    const GpuTimeline got = read_timeline(tapes, tapes.span(), 700).gpus.at(0);
    EXPECT_EQ(got.pauses.size(), expected.pauses.size());
    EXPECT_EQ(length_of(got.pauses), length_of(expected.pauses));
    for (const Metric metric : kPausedRunMetrics)
      expect_same_trace(got.curves[metric], expected.curves[metric]);
  }
}

TEST(LongTape, ItsSeriesAreThoseOfSingleReadings) {
  const Periods periods{{10'050, 90'050}, {90'300, 90'900}, {100'000, 1'400'000}};
  TapeSet singly = paused_run(1, tape::TapeReader::kReadWholeBytes);
  TapeSet in_blocks = paused_run(30, tape::TapeReader::kReadWholeBytes);
  const Scope scope{singly.span(), &periods};
  for (const Metric metric : kPausedRunMetrics) {
    std::array scans{SeriesScan(singly), SeriesScan(in_blocks)};
    const Series& expected = scans[0].want(0, {1, metric}, scope, {metric, scope.range, 120});
    const Series& got = scans[1].want(0, {1, metric}, scope, {metric, scope.range, 120});
    for (SeriesScan& scan : scans) scan.run();
    EXPECT_EQ(got.tally(), expected.tally());
    expect_same_trace(got.curve(), expected.curve());
  }
}

}  // namespace
}  // namespace gputape::analysis
