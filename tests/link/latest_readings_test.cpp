#include "link/latest_readings.hpp"

#include <gtest/gtest.h>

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

}  // namespace
}  // namespace gputape::link
