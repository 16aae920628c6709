#include "sources/amd/gpu_metrics.hpp"

#include <gmock/gmock.h>

#include "os/files/fd.hpp"

namespace gputape::sources::amd {
namespace {

using testing::ElementsAre;

struct MadeTable {
  MadeTable(size_t size, unsigned format, unsigned revision) : bytes(size, '\xFF') {
    put(0, 2, size).put(2, 1, format).put(3, 1, revision);
  }

  MadeTable& put(size_t offset, size_t size, std::uint64_t value) {
    bytes.resize(std::max(bytes.size(), offset + size));
    for (size_t i = 0; i < size; ++i) bytes[offset + i] = static_cast<char>(value >> 8 * i);
    return *this;
  }

  // As version 1.9 has it. `type` is 2, 4 or 6, for 16, 32 or 64 bits.
  MadeTable& describe(std::uint64_t id, std::uint64_t type,
                      const std::vector<std::uint64_t>& values) {
    put(bytes.size(), 8, type << 20 | id << 10 | values.size());
    for (const std::uint64_t value : values) put(bytes.size(), size_t{1} << type / 2, value);
    return put(0, 2, bytes.size()).put(4, 4, ++attributes);
  }

  GpuMetrics decoded() const { return decode_gpu_metrics(bytes).value(); }

  std::string bytes;
  std::uint64_t attributes = 0;
};

TEST(GpuMetricsTable, LeavesOutWhatHasAllBitsSetAndACounterAtZero) {
  const GpuMetrics metrics = MadeTable(120, 1, 3).put(16, 2, 0).put(24, 8, 0).decoded();
  EXPECT_EQ(metrics.busy_pct, 0);
  EXPECT_FALSE(metrics.memory_busy_pct || metrics.power_w || metrics.energy_j);
  EXPECT_FALSE(metrics.is_power_throttled.has_value());
}

TEST(GpuMetricsTable, RefusesOneThatIsCutShort) {
  const std::string whole = MadeTable(120, 1, 3).bytes;
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_FALSE(decode_gpu_metrics(whole.substr(0, size))) << size;
}

TEST(GpuMetricsTable, TellsNothingOfAnotherVersionOrSize) {
  for (MadeTable table : {MadeTable(120, 1, 42), MadeTable(120, 1, 0), MadeTable(400, 1, 3),
                          MadeTable(120, 1, 8), MadeTable(120, 1, 9), MadeTable(120, 7, 3)}) {
    const GpuMetrics metrics = table.put(12, 2, 5).put(16, 2, 5).put(24, 8, 5).decoded();
    EXPECT_FALSE(metrics.is_known || metrics.busy_pct || metrics.energy_j);
  }
}

TEST(GpuMetricsTable, BelievesTheHotspotsBitOnlyOfAHotCard) {
  const auto is_throttled = [](std::uint64_t hotspot_c, int bit) {
    return MadeTable(120, 1, 3)
        .put(6, 2, hotspot_c)
        .put(112, 8, 1ULL << bit)
        .decoded()
        .is_heat_throttled;
  };
  EXPECT_EQ(is_throttled(37, 36), false);
  EXPECT_EQ(is_throttled(109, 36), true);
  EXPECT_EQ(is_throttled(37, 34), true);
  EXPECT_EQ(is_throttled(109, 0), false);
}

TEST(GpuMetricsTable, ReadsOneThatDescribesItself) {
  MadeTable table(8, 1, 9);
  table.describe(0, 2, {61}).describe(3, 2, {540}).describe(4, 2, {97}).describe(700, 6, {1, 2, 3});
  table.describe(7, 6, {3 << 16})
      .describe(9, 4, {1000})
      .describe(11, 4, {250})
      .describe(14, 4, {7});
  const GpuMetrics metrics = table.describe(40, 4, {90, 10, 0xFFFFFFFF}).decoded();
  EXPECT_EQ(metrics.power_w, 540);
  EXPECT_EQ(metrics.busy_pct, 97);
  EXPECT_EQ(metrics.energy_j, 3);
  EXPECT_EQ(metrics.throttle_counters.value().all, 1000);
  EXPECT_EQ(metrics.throttle_counters.value().power, 250);
  EXPECT_THAT(metrics.throttle_counters.value().heat, ElementsAre(7));
  EXPECT_THAT(metrics.die_busy_pct, ElementsAre(90, 10));
  EXPECT_FALSE(table.put(4, 4, table.attributes + 1).decoded().is_known);
}

// Two tables from MangoHud's tests. The APU was at its fast and slow power limits.
TEST(GpuMetricsTable, ReadsRealOnes) {
  const std::string folder = GPUTAPE_SOURCE_DIR "/../shared/sysfs/amd/blobs/";
  const auto of_card = os::read_file(folder + "gpu_metrics");
  const auto of_apu = os::read_file(folder + "gpu_metrics_apu");
  if (!of_card || !of_apu) GTEST_SKIP() << "the captures are not beside this checkout";
  const GpuMetrics card = decode_gpu_metrics(*of_card).value();
  EXPECT_EQ(card.busy_pct, 64);
  EXPECT_EQ(card.power_w, 33);
  EXPECT_EQ(card.is_power_throttled, false);
  const GpuMetrics apu = decode_gpu_metrics(*of_apu).value();
  EXPECT_EQ(apu.is_power_throttled, true);
  EXPECT_EQ(apu.is_heat_throttled, false);
}

}  // namespace
}  // namespace gputape::sources::amd
