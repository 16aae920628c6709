#include "link/latest_readings.hpp"

#include <gtest/gtest.h>

#include "link/running_means.hpp"

namespace gputape::link {
namespace {

const SteadyTime kOrigin{std::chrono::hours(1)};

DeviceInfo first_gpu(JobMemoryMethod method) {
  DeviceInfo device;
  device.source = 1;
  device.uuid = "GPU-a";
  device.job_memory_method = method;
  return device;
}

LatestReadings seen_by_job(const ReadingsWriter& writer) {
  return LatestReadings::map(os::duplicate_high(writer.descriptor())).value();
}

TEST(LatestReadings, AreFoundByNameWhateverMetricsTheRecorderHas) {
  std::vector<MetricInfo> later(kMetrics.begin(), kMetrics.end());
  later.insert(later.begin(), {"voltage_v", "V", 3, 0, 2, MetricKind::level, MetricRole::gpu, ""});
  later.erase(later.begin() + static_cast<int>(Metric::fan_pct) + 1);
  ReadingsWriter writer(later);
  writer.begin(kOrigin);
  writer.put(first_gpu(JobMemoryMethod::process));
  writer.put({1, Metric{0}}, {0, 875, 100});
  writer.put({1, Metric{static_cast<int>(Metric::power_w) + 1}}, {0, 63'195, 100});
  const LatestReadings readings = seen_by_job(writer);
  EXPECT_EQ(readings.value(0, "power_w", kOrigin), 631.95);
  EXPECT_EQ(readings.value(0, "voltage_v", kOrigin), 0.875);
  EXPECT_EQ(readings.value(0, "fan_pct", kOrigin), std::nullopt);
  EXPECT_EQ(readings.device(0).uuid, "GPU-a");
}

TEST(LatestReadings, ShowTheJobsMemoryByItsMethodUntilItExpires) {
  ReadingsWriter writer;
  writer.begin(kOrigin);
  writer.put({1, Metric::job_memory_mib}, {0, 100, 100});
  writer.put({1, Metric::memory_rise_mib}, {0, 700, 100});
  const LatestReadings readings = seen_by_job(writer);
  using enum JobMemoryMethod;
  for (const auto& [method, mib] :
       {std::pair(unknown, std::optional<double>()), {process, 100}, {device_delta, 700}}) {
    writer.put(first_gpu(method));
    EXPECT_EQ(readings.value(0, "job_memory_mib", kOrigin), mib);
  }
  EXPECT_EQ(readings.value(0, "job_memory_mib", kOrigin + std::chrono::seconds(1)), std::nullopt);
}

TEST(LatestReadings, AreNotTakenFromOtherMemory) {
  const os::SharedMemory other = os::SharedMemory::create(4096);
  EXPECT_FALSE(LatestReadings::map(os::duplicate_high(other.descriptor())));
}

class Means : public testing::Test {
 protected:
  Means() {
    writer_.begin(kOrigin);
    writer_.put(first_gpu(JobMemoryMethod::process));
  }

  // The counter goes by the true draw, which the readings may miss.
  void draw(Millis length_ms, std::int64_t read_w, std::int64_t true_w = 0) {
    for (const Millis end_ms = now_ms_ + length_ms; now_ms_ < end_ms;) {
      now_ms_ += 100;
      energy_j_ += static_cast<double>(true_w) / 10;
      writer_.put({1, Metric::power_w}, {now_ms_, 100 * read_w, 100});
      writer_.put({1, Metric::energy_j}, {now_ms_, *to_stored(Metric::energy_j, energy_j_), 100});
    }
  }

  std::optional<double> power_w() {
    return means_.take(readings_, 0, "power_w", kOrigin + std::chrono::milliseconds(now_ms_));
  }

  ReadingsWriter writer_;
  const LatestReadings readings_ = seen_by_job(writer_);
  RunningMeans means_;
  Millis now_ms_ = 0;
  double energy_j_ = 0;
};

TEST_F(Means, AreOverTheTimeSinceTheLastOneOrElseTheNewestReading) {
  draw(100, 90);
  EXPECT_EQ(power_w(), 90);
  draw(900, 500);
  draw(100, 70);
  EXPECT_EQ(power_w(), 457);
  EXPECT_EQ(power_w(), 70);
  now_ms_ += 5000;
  EXPECT_EQ(power_w(), std::nullopt);
}

TEST_F(Means, LeaveOutAPause) {
  draw(100, 90);
  power_w();
  draw(500, 400);
  means_.pause(readings_);
  draw(3000, 100);
  means_.resume(readings_);
  draw(500, 600);
  EXPECT_EQ(power_w(), 500);
}

TEST_F(Means, LeaveOutAPauseInWhichOneIsTaken) {
  draw(100, 90);
  power_w();
  draw(500, 400);
  means_.pause(readings_);
  EXPECT_EQ(power_w(), 400);
  draw(3000, 100);
  means_.resume(readings_);
  draw(500, 600);
  EXPECT_EQ(power_w(), 600);
}

TEST_F(Means, OfPowerGoByTheCounterOnceThatCoversEnough) {
  draw(100, 70, 500);
  power_w();
  draw(1000, 70, 500);
  EXPECT_EQ(power_w(), 70);
  draw(3000, 70, 500);
  EXPECT_EQ(power_w(), 500);
}

}  // namespace
}  // namespace gputape::link
