#include "sim/sysfs/metrics_table.hpp"

#include <cmath>

namespace gputape::sim {
namespace {

constexpr std::size_t kDies = 8;

std::uint64_t whole(double value) { return static_cast<std::uint64_t>(std::llround(value)); }

}  // namespace

std::string metrics_table(TableVersion version, const TableReadings& readings) {
  const bool is_instinct = version == TableVersion{1, 8};
  std::string table(is_instinct ? 3872 : 120, '\xFF');
  const auto put = [&](std::size_t offset, std::size_t bytes, std::uint64_t value) {
    for (std::size_t i = 0; i < bytes; ++i) table[offset + i] = static_cast<char>(value >> 8 * i);
  };
  put(0, 2, table.size());
  put(2, 1, static_cast<std::uint64_t>(version.format));
  put(3, 1, static_cast<std::uint64_t>(version.revision));
  if (!is_instinct && version != TableVersion{1, 3}) return table;

  put(is_instinct ? 4 : 6, 2, readings.hotspot_c);
  put(is_instinct ? 10 : 22, 2, readings.power_w);
  put(is_instinct ? 12 : 16, 2, readings.busy_pct);
  put(is_instinct ? 14 : 18, 2, readings.memory_busy_pct);
  put(24, 8, whole(readings.energy_j * 0x1p16));
  put(32, 8, whole(readings.time_s * 1e9));
  if (!is_instinct) {
    // PPT0, and the edge's temperature. The hotspot's bit is always set, as on RDNA 3.
    put(112, 8,
        (readings.is_power_throttled ? 1 : 0) | (readings.is_heat_throttled ? 1ULL << 35 : 0) |
            1ULL << 36);
    return table;
  }
  // Cycles of 1 ms: all, then those of PROCHOT, power, the socket, the regulators and the memory.
  std::size_t offset = 40;
  for (const double seconds :
       {readings.time_s, 0.0, readings.power_throttled_s, readings.heat_throttled_s, 0.0, 0.0}) {
    put(offset, 4, whole(seconds * 1000));
    offset += 4;
  }
  const std::size_t partitions = readings.partition_busy_pct.size();
  put(338, 2, partitions);
  for (std::size_t partition = 0; partition < partitions; ++partition) {
    for (std::size_t die = 0; die < kDies / partitions; ++die)
      put(344 + 440 * partition + 4 * die, 4, readings.partition_busy_pct[partition]);
  }
  return table;
}

}  // namespace gputape::sim
