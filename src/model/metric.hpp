#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gputape {

// In the order of kMetrics.
enum class Metric : std::uint8_t {
  utilization_pct,
  memory_busy_pct,
  memory_used_mib,
  memory_free_mib,
  memory_total_mib,
  power_w,
  power_limit_w,
  temperature_c,
  memory_temperature_c,
  fan_pct,
  sm_clock_mhz,
  memory_clock_mhz,
  job_memory_mib,
  job_utilization_pct,
  sm_active_pct,
  sm_occupancy_pct,
  tensor_active_pct,
  dram_active_pct,
  pcie_tx_mib_per_s,
  pcie_rx_mib_per_s,
  nvlink_tx_mib_per_s,
  nvlink_rx_mib_per_s,
  power_throttled_pct,
  thermal_throttled_pct,
  energy_j,
  clock_event_reasons,
  memory_rise_mib,
  other_processes,
  job_cpu_s,
  job_rss_mib,
  job_read_mib,
  job_write_mib,
  job_disk_read_mib,
  job_disk_write_mib,
  job_cpu_wait_s,
};

enum class MetricKind : std::uint8_t {
  window,   // describes the time since the previous reading
  level,    // holds until the next reading
  counter,  // only its increase has meaning
  mask,     // a set of bits
};

enum class MetricRole : std::uint8_t {
  gpu,       // listed for each GPU in the summary
  evidence,  // of a GPU, and feeds other figures
  host,      // of the job's processes
};

// A reading is stored as an integer: its value times 10 to the power of `decimals`.
using Stored = std::int64_t;

struct MetricInfo {
  std::string_view name;
  std::string_view unit;
  int decimals;
  double lowest;
  double highest;
  MetricKind kind;
  MetricRole role;
  std::string_view smi_name;  // the nvidia-smi --query-gpu field, if there is one
};

// clang-format off
inline constexpr auto kMetrics = [] {
  using enum MetricKind;
  using enum MetricRole;
  return std::to_array<MetricInfo>({
    {"utilization_pct",       "%",     0, 0, 100,  window,  gpu,      "utilization.gpu"},
    {"memory_busy_pct",       "%",     0, 0, 100,  window,  gpu,      "utilization.memory"},
    {"memory_used_mib",       "MiB",   0, 0, 1e7,  level,   gpu,      "memory.used"},
    {"memory_free_mib",       "MiB",   0, 0, 1e7,  level,   gpu,      "memory.free"},
    {"memory_total_mib",      "MiB",   0, 1, 1e7,  level,   gpu,      "memory.total"},
    {"power_w",               "W",     2, 0.01, 1e4, window, gpu,     "power.draw"},
    {"power_limit_w",         "W",     2, 1, 1e4,  level,   gpu,      "enforced.power.limit"},
    {"temperature_c",         "C",     0, 1, 150,  level,   gpu,      "temperature.gpu"},
    {"memory_temperature_c",  "C",     0, 1, 150,  level,   gpu,      "temperature.memory"},
    {"fan_pct",               "%",     0, 0, 200,  level,   gpu,      "fan.speed"},
    {"sm_clock_mhz",          "MHz",   0, 0, 2e4,  level,   gpu,      "clocks.current.sm"},
    {"memory_clock_mhz",      "MHz",   0, 0, 5e4,  level,   gpu,      "clocks.current.memory"},
    {"job_memory_mib",        "MiB",   0, 0, 1e9,  level,   gpu,      ""},
    {"job_utilization_pct",   "%",     0, 0, 100,  window,  gpu,      ""},
    {"sm_active_pct",         "%",     1, 0, 100,  window,  gpu,      ""},
    {"sm_occupancy_pct",      "%",     1, 0, 100,  window,  gpu,      ""},
    {"tensor_active_pct",     "%",     1, 0, 100,  window,  gpu,      ""},
    {"dram_active_pct",       "%",     1, 0, 100,  window,  gpu,      ""},
    {"pcie_tx_mib_per_s",     "MiB/s", 0, 0, 1e6,  window,  gpu,      ""},
    {"pcie_rx_mib_per_s",     "MiB/s", 0, 0, 1e6,  window,  gpu,      ""},
    {"nvlink_tx_mib_per_s",   "MiB/s", 0, 0, 1e7,  window,  gpu,      ""},
    {"nvlink_rx_mib_per_s",   "MiB/s", 0, 0, 1e7,  window,  gpu,      ""},
    {"power_throttled_pct",   "%",     0, 0, 100,  window,  gpu,      ""},
    {"thermal_throttled_pct", "%",     0, 0, 100,  window,  gpu,      ""},
    {"energy_j",              "J",     3, 0, 1e12, counter, evidence, ""},
    {"clock_event_reasons",   "",      0, 0, 4e9,  mask,    evidence, "clocks_event_reasons.active"},
    {"memory_rise_mib",       "MiB",   0, 0, 1e9,  level,   evidence, ""},
    {"other_processes",       "",      0, 0, 1e6,  level,   evidence, ""},
    {"job_cpu_s",             "s",     2, 0, 1e12, counter, host,     ""},
    {"job_rss_mib",           "MiB",   0, 0, 1e9,  level,   host,     ""},
    {"job_read_mib",          "MiB",   2, 0, 1e12, counter, host,     ""},
    {"job_write_mib",         "MiB",   2, 0, 1e12, counter, host,     ""},
    {"job_disk_read_mib",     "MiB",   2, 0, 1e12, counter, host,     ""},
    {"job_disk_write_mib",    "MiB",   2, 0, 1e12, counter, host,     ""},
    {"job_cpu_wait_s",        "s",     2, 0, 1e12, counter, host,     ""},
  });
}();
// clang-format on

inline constexpr size_t kMetricCount = kMetrics.size();
static_assert(kMetricCount == static_cast<size_t>(Metric::job_cpu_wait_s) + 1);

inline constexpr auto kAllMetrics = [] {
  std::array<Metric, kMetricCount> all{};
  for (size_t i = 0; i < all.size(); ++i) all[i] = static_cast<Metric>(i);
  return all;
}();

constexpr const MetricInfo& info(Metric metric) { return kMetrics[static_cast<size_t>(metric)]; }

template <class Value>
class PerMetric {
 public:
  Value& operator[](Metric metric) { return values_[static_cast<size_t>(metric)]; }
  const Value& operator[](Metric metric) const { return values_[static_cast<size_t>(metric)]; }
  bool operator==(const PerMetric&) const = default;

 private:
  std::array<Value, kMetricCount> values_{};
};

std::optional<Metric> metric_named(std::string_view name);
std::string_view kind_name(MetricKind kind);

// Nothing if the value is outside the metric's valid range, or not a number.
std::optional<Stored> to_stored(Metric metric, double value);
double from_stored(Metric metric, double stored);

// Which clock event reasons count as throttling: the software cap and the power brake; software
// and hardware thermal slowdown. Idle, application and display clocks are not faults.
inline constexpr std::uint64_t kPowerThrottleReasons = 0x4 | 0x80;
inline constexpr std::uint64_t kThermalThrottleReasons = 0x20 | 0x40;

// A hardware slowdown that is not for heat is for power, whether or not the brake is named.
constexpr bool is_among(std::uint64_t reasons, std::uint64_t wanted) {
  const bool is_unnamed_brake = (reasons & (0x8 | 0x40)) == 0x8;
  return ((reasons | (is_unnamed_brake ? 0x80 : 0)) & wanted) != 0;
}

}  // namespace gputape
