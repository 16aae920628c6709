#include "sources/amd/gpu_metrics.hpp"

#include <algorithm>
#include <array>

namespace gputape::sources::amd {
namespace {

constexpr size_t kMostDies = 8;
constexpr size_t kMostPartitions = 8;

// Offsets in bytes. The header is at 0, so that stands for a field which the version lacks.
struct Fields {
  size_t hotspot_c = 0;
  size_t busy_pct = 0;
  size_t memory_busy_pct = 0;
  size_t power_w = 0;
  size_t energy = 0;
  size_t throttle_bits = 0;  // those that mean the same on every chip
  size_t cycles = 0;         // then come those of PROCHOT, power, and three more kinds of heat
  size_t partitions = 0;     // each begins with the busy share of its dies
  size_t partition_bytes = 0;
};

struct Version {
  int format;
  int revision;
  size_t size;
  Fields at;
};

// The layouts are those of the kernel's kgd_pp_interface.h. An APU's text files have all that its
// table adds, but for throttling.
constexpr auto kVersions = std::to_array<Version>({
    {1, 1, 96, {6, 16, 18, 22, 24}},
    {1, 2, 104, {6, 16, 18, 22, 24}},
    {1, 3, 120, {6, 16, 18, 22, 24, 112}},
    {1, 4, 288, {4, 12, 14, 10, 24}},
    {1, 5, 360, {4, 12, 14, 10, 88}},
    {1, 6, 1664, {4, 12, 14, 10, 16, 0, 32, 312, 168}},
    {1, 7, 2208, {4, 12, 14, 10, 24, 0, 40, 344, 232}},
    {1, 8, 3872, {4, 12, 14, 10, 24, 0, 40, 344, 440}},
    {2, 1, 120, {}},
    {2, 2, 128, {.throttle_bits = 120}},
    {2, 3, 152, {.throttle_bits = 120}},
    {2, 4, 164, {.throttle_bits = 120}},
    {3, 0, 264, {}},
});

// Little-endian. All bits set is the firmware's way to leave a field out.
std::optional<std::uint64_t> field(std::string_view table, size_t offset, size_t bytes) {
  if (offset == 0 || offset + bytes > table.size()) return std::nullopt;
  std::uint64_t value = 0;
  for (size_t i = bytes; i-- > 0;)
    value = value << 8 | static_cast<std::uint8_t>(table[offset + i]);
  return value == ~std::uint64_t{0} >> (64 - 8 * bytes) ? std::nullopt : std::optional(value);
}

std::optional<double> scaled(std::optional<std::uint64_t> value, double unit = 1) {
  return value ? std::optional(static_cast<double>(*value) * unit) : std::nullopt;
}

// A card without the counter leaves it at 0.
std::optional<double> joules_of(std::optional<std::uint64_t> counter) {
  return counter == 0U ? std::nullopt : scaled(counter, 0x1p-16);
}

using Cycles = std::array<std::optional<std::uint64_t>, 6>;

std::optional<ThrottleCounters> counters_of(const Cycles& cycles) {
  const auto& [all, prochot, power, socket, regulator, memory] = cycles;
  if (!all || !power) return std::nullopt;
  ThrottleCounters counters{static_cast<std::uint32_t>(*all), static_cast<std::uint32_t>(*power)};
  for (const auto& heat : {prochot, socket, regulator, memory}) {
    if (heat) counters.heat.push_back(static_cast<std::uint32_t>(*heat));
  }
  return counters;
}

void take_throttle_bits(std::uint64_t bits, std::optional<std::uint64_t> hotspot_c,
                        GpuMetrics& metrics) {
  constexpr std::uint64_t kPowerLimits = 0xFF;
  constexpr std::uint64_t kHeatLimits = std::uint64_t{0xFFFF} << 32;
  // RDNA 3 and 4 set this one even when cold. Their limit is at 110 C.
  constexpr std::uint64_t kHotspot = std::uint64_t{1} << 36;
  if (hotspot_c && *hotspot_c < 95) bits &= ~kHotspot;
  metrics.is_power_throttled = (bits & kPowerLimits) != 0;
  metrics.is_heat_throttled = (bits & kHeatLimits) != 0;
}

void take_dies(std::string_view table, size_t offset, size_t bytes, size_t count,
               GpuMetrics& metrics) {
  for (size_t die = 0; die < count; ++die) {
    if (const auto pct = scaled(field(table, offset + die * bytes, bytes)))
      metrics.die_busy_pct.push_back(*pct);
  }
}

void decode_fixed(std::string_view table, const Fields& at, GpuMetrics& metrics) {
  metrics.is_known = true;
  metrics.busy_pct = scaled(field(table, at.busy_pct, 2));
  metrics.memory_busy_pct = scaled(field(table, at.memory_busy_pct, 2));
  metrics.power_w = scaled(field(table, at.power_w, 2));
  metrics.energy_j = joules_of(field(table, at.energy, 8));
  if (const auto bits = field(table, at.throttle_bits, 8))
    take_throttle_bits(*bits, field(table, at.hotspot_c, 2), metrics);
  Cycles cycles;
  for (size_t i = 0; at.cycles != 0 && i < cycles.size(); ++i)
    cycles[i] = field(table, at.cycles + 4 * i, 4);
  metrics.throttle_counters = counters_of(cycles);
  for (size_t i = 0; at.partitions != 0 && i < kMostPartitions; ++i)
    take_dies(table, at.partitions + i * at.partition_bytes, 4, kMostDies, metrics);
}

// Version 1.9 has a count, and then for each attribute a word that describes it, and its values.
// False if they do not just fill the table.
bool decode_described(std::string_view table, GpuMetrics& metrics) {
  enum Id : std::uint8_t { power = 3, busy, memory_busy, energy = 7, first_cycles = 9, dies = 40 };
  Cycles cycles;
  size_t offset = 8;
  for (auto left = field(table, 4, 4).value_or(0); left > 0; --left) {
    const auto word = field(table, offset, 8);
    const size_t type = word.value_or(0) >> 20 & 0xF;
    if (!word || type > 7) return false;
    const size_t id = *word >> 10 & 0x3FF;
    const size_t count = *word & 0x3FF;
    const size_t bytes = size_t{1} << (type / 2);
    offset += 8;
    const auto value = count > 0 ? field(table, offset, bytes) : std::nullopt;
    if (id == power) metrics.power_w = scaled(value);
    if (id == busy) metrics.busy_pct = scaled(value);
    if (id == memory_busy) metrics.memory_busy_pct = scaled(value);
    if (id == energy) metrics.energy_j = joules_of(value);
    if (id >= first_cycles && id - first_cycles < cycles.size()) cycles[id - first_cycles] = value;
    if (id == dies) take_dies(table, offset, bytes, count, metrics);
    offset += bytes * count;
  }
  metrics.throttle_counters = counters_of(cycles);
  return metrics.is_known = offset == table.size();
}

}  // namespace

std::optional<GpuMetrics> decode_gpu_metrics(std::string_view bytes) {
  constexpr size_t kHeaderBytes = 4;
  if (bytes.size() < kHeaderBytes) return std::nullopt;
  const auto byte = [&](size_t at) { return static_cast<std::uint8_t>(bytes[at]); };
  const size_t size = byte(0) | static_cast<size_t>(byte(1)) << 8;
  if (size < kHeaderBytes || size > bytes.size()) return std::nullopt;
  const std::string_view table = bytes.substr(0, size);

  GpuMetrics metrics;
  metrics.format = byte(2);
  metrics.revision = byte(3);
  if (GpuMetrics described = metrics;
      metrics.format == 1 && metrics.revision == 9 && decode_described(table, described))
    return described;
  // Another size, beyond its padding, means another layout, as some drivers have had.
  const auto* version = std::find_if(kVersions.begin(), kVersions.end(), [&](const Version& of) {
    return of.format == metrics.format && of.revision == metrics.revision && size >= of.size &&
           size < of.size + 8;
  });
  if (version != kVersions.end()) decode_fixed(table, version->at, metrics);
  return metrics;
}

}  // namespace gputape::sources::amd
