// test_golden.py expects the same values of the independent reader.

#include <gtest/gtest.h>

#include "fixtures.hpp"

namespace gputape::tape {
namespace {

using enum Metric;
using enum client::MarkKind;

std::map<SeriesKey, std::vector<Sample>> known_series(Stored ticks) {
  std::map<SeriesKey, std::vector<Sample>> series;
  for (Stored i = 0; i < ticks; ++i) {
    const Millis time_ms = 100 * i + i % 3;
    series[{1, utilization_pct}].push_back({time_ms, i * 7 % 101, 100});
    series[{1, power_w}].push_back({time_ms, 25000 + i * i, 100});
    series[{1, energy_j}].push_back({time_ms, 25001 * i, 100});
    if (i / 10 != 3) series[{2, memory_used_mib}].push_back({time_ms, 1000 + i / 10 * 100, 100});
    if (i % 10 != 0) continue;
    series[{1, clock_event_reasons}].push_back({time_ms, i == 20 ? 4 : i == 50 ? 64 : 0, 1000});
    series[{kHost, job_cpu_s}].push_back({time_ms, 9 * i, 1000});
  }
  return series;
}

class Golden : public testing::TestWithParam<Offset> {
 protected:
  static TapeReader open(const std::string& name) { return open_bytes(golden(name), GetParam()); }
};
INSTANTIATE_TEST_SUITE_P(BothWays, Golden, testing::ValuesIn(kBothWays));

TEST_P(Golden, Facts) {
  const TapeFacts facts = open("complete").facts();
  EXPECT_EQ(facts.header.id, "0123456789abcdef0123456789abcdef");
  EXPECT_EQ(facts.header.host, "nœud-1");
  EXPECT_EQ(facts.header.started_unix_ms, 1'767'605'400'000);
  EXPECT_EQ(facts.drivers.at(kNvidia).version, "550.54.15");
  EXPECT_TRUE(facts.is_simulated());
  EXPECT_EQ(facts.drivers.at(kNvidia).api, "nvml");
  EXPECT_EQ(facts.devices.at(1).vendor, kNvidia);

  const DeviceInfo& gpu = facts.devices.at(1);
  EXPECT_EQ(gpu.uuid, "GPU-aaaa");
  EXPECT_EQ(gpu.cuda_index, 0);
  EXPECT_EQ(gpu.job_memory_method, JobMemoryMethod::process);
  EXPECT_EQ(gpu.missing[fan_pct], "not supported");
  EXPECT_EQ(gpu.rejected[power_w], 2);
  EXPECT_EQ(index_label(facts.devices.at(2)), "4:1");
  EXPECT_EQ(facts.devices.at(2).parent_uuid, "GPU-cccc");

  EXPECT_EQ(facts.job.value().command, (std::vector<std::string>{"python", "訓練.py"}));
  EXPECT_EQ(facts.job->exit_code, 3);
  EXPECT_EQ(facts.job->cpu_s, 7.25);
  ASSERT_EQ(facts.events.size(), 1U);
  EXPECT_EQ(facts.events[0].message, "Xid 79 — fell off the bus");
  EXPECT_EQ(facts.events[0].code, 79);
  EXPECT_EQ(facts.ending.value().overhead.value().calls.at("nvmlDeviceGetPowerUsage").count, 90);
  EXPECT_EQ(facts.length_ms, 9000);
}

TEST_P(Golden, Bulk) {
  const Contents read(open("complete"));
  EXPECT_EQ(read.series, known_series(90));
  const ProcessList list{1500, 1, {{4242, 6000, true, "pythön"}, {77, {}, false, ""}}};
  EXPECT_EQ(read.lists, std::vector{list});
  const MarkBatch batch{4242,
                        2,
                        3,
                        {{2'000'000, span_begin, 7, "époque 🚀"},
                         {2'000'100, wait_begin, 0, ""},
                         {2'000'350, step_begin, 0, ""},
                         {2'400'000, step_end, 0, ""},
                         {2'399'999, span_end, 7, ""}}};
  EXPECT_EQ(read.batches, std::vector{batch});
}

TEST_P(Golden, Statistics) {
  const Statistics read(open("complete"));
  EXPECT_EQ(read.rollups_offered, GetParam() == kThroughRollups ? 1U : 0U);
  for (const auto& [key, samples] : known_series(90)) {
    TallyBuilder builder(info(key.metric).kind);
    for (const Sample& sample : samples) builder.add(sample);
    EXPECT_EQ(read.tallies.at(key), builder.tally()) << info(key.metric).name;
  }
}

TEST_P(Golden, CutOff) {
  const Contents read(open("cut-off"));
  EXPECT_EQ(read.series, known_series(70));
  EXPECT_FALSE(read.facts.ending);
  EXPECT_EQ(read.facts.job.value().exit_code, std::nullopt);
  EXPECT_EQ(read.facts.length_ms, 6900);
  EXPECT_FALSE(damaged(read.facts));
}

TEST_P(Golden, LaterRelease) {
  const Contents read(open("later-release"));
  EXPECT_EQ(read.series.size(), 1U);
  EXPECT_EQ(read.series.at(kPower),
            (std::vector<Sample>{{0, 10000, 100}, {100, 10050, 100}, {200, 10100, 100}}));
  const ProcessList list{100, 1, {{42, 10, true, "a"}, {43, {}, false, "b"}}};
  EXPECT_EQ(read.lists, std::vector{list});
  const MarkBatch batch{42, {}, 0, {{1000, step_begin, 0, ""}, {2000, step_end, 0, ""}}};
  EXPECT_EQ(read.batches, std::vector{batch});
  EXPECT_EQ(read.facts.devices.at(1).job_memory_method, JobMemoryMethod::unknown);
  EXPECT_EQ(read.facts.job.value().rank, std::nullopt);
  ASSERT_EQ(read.facts.events.size(), 1U);
  EXPECT_EQ(read.facts.events[0].kind, "later_kind");
  EXPECT_EQ(read.facts.ending.value().time_ms, 250);

  const Statistics summary(open("later-release"));
  EXPECT_EQ(summary.columns_read, GetParam() == kThroughRollups ? 0U : 1U);
  EXPECT_EQ(summary.tallies.at(kPower).weighted_sum, 2'015'000);
}

TEST(GoldenHeader, EveryMetricKeepsItsNameAndDecimals) {
  const auto metrics = decode_header(records_of(golden("complete"))[0].payload).second.metrics;
  EXPECT_EQ(metrics.size(), 34U);
  EXPECT_EQ(std::count(metrics.begin(), metrics.end(), std::nullopt), 0);
}

}  // namespace
}  // namespace gputape::tape
