#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gputape::inline model {

// The metrics, each with the members of MetricInfo in their order. The host's come last.
// clang-format off
#define GPUTAPE_METRICS(ROW)                                                                        \
  ROW(utilization_pct,       "%",     0, 0, 100,  window,  gpu,      "utilization.gpu")             \
  ROW(memory_busy_pct,       "%",     0, 0, 100,  window,  gpu,      "utilization.memory")          \
  ROW(memory_used_mib,       "MiB",   0, 0, 1e7,  level,   gpu,      "memory.used")                 \
  ROW(memory_free_mib,       "MiB",   0, 0, 1e7,  level,   gpu,      "memory.free")                 \
  ROW(memory_total_mib,      "MiB",   0, 1, 1e7,  level,   gpu,      "memory.total")                \
  ROW(power_w,               "W",     2, 0.01, 1e4, window, gpu,     "power.draw")                  \
  ROW(power_limit_w,         "W",     2, 1, 1e4,  level,   gpu,      "enforced.power.limit")        \
  ROW(temperature_c,         "C",     0, 1, 150,  level,   gpu,      "temperature.gpu")             \
  ROW(memory_temperature_c,  "C",     0, 1, 150,  level,   gpu,      "temperature.memory")          \
  ROW(fan_pct,               "%",     0, 0, 200,  level,   gpu,      "fan.speed")                   \
  ROW(sm_clock_mhz,          "MHz",   0, 0, 2e4,  level,   gpu,      "clocks.current.sm")           \
  ROW(memory_clock_mhz,      "MHz",   0, 0, 5e4,  level,   gpu,      "clocks.current.memory")       \
  ROW(job_memory_mib,        "MiB",   0, 0, 1e9,  level,   gpu,      "")                            \
  ROW(job_utilization_pct,   "%",     0, 0, 100,  window,  gpu,      "")                            \
  ROW(sm_active_pct,         "%",     1, 0, 100,  window,  gpu,      "")                            \
  ROW(sm_occupancy_pct,      "%",     1, 0, 100,  window,  gpu,      "")                            \
  ROW(tensor_active_pct,     "%",     1, 0, 100,  window,  gpu,      "")                            \
  ROW(dram_active_pct,       "%",     1, 0, 100,  window,  gpu,      "")                            \
  ROW(pcie_tx_mib_per_s,     "MiB/s", 0, 0, 1e6,  window,  gpu,      "")                            \
  ROW(pcie_rx_mib_per_s,     "MiB/s", 0, 0, 1e6,  window,  gpu,      "")                            \
  ROW(nvlink_tx_mib_per_s,   "MiB/s", 0, 0, 1e7,  window,  gpu,      "")                            \
  ROW(nvlink_rx_mib_per_s,   "MiB/s", 0, 0, 1e7,  window,  gpu,      "")                            \
  ROW(power_throttled_pct,   "%",     0, 0, 100,  window,  gpu,      "")                            \
  ROW(thermal_throttled_pct, "%",     0, 0, 100,  window,  gpu,      "")                            \
  ROW(energy_j,              "J",     3, 0, 1e12, counter, evidence, "")                            \
  ROW(clock_event_reasons,   "",      0, 0, 4e9,  mask,    evidence, "clocks_event_reasons.active") \
  ROW(memory_rise_mib,       "MiB",   0, 0, 1e9,  level,   evidence, "")                            \
  ROW(other_processes,       "",      0, 0, 1e6,  level,   evidence, "")                            \
  ROW(tensor_use_pct,        "%",     1, 0, 100,  window,  evidence, "")                            \
  ROW(allocator_allocated_mib, "MiB", 0, 0, 1e9,  level,   evidence, "")                            \
  ROW(allocator_reserved_mib, "MiB",  0, 0, 1e9,  level,   evidence, "")                            \
  ROW(asleep,                "",      0, 0, 1,    level,   evidence, "")                            \
  ROW(server_requests,       "",      0, 0, 1e9,  level,   work,     "")                            \
  ROW(count_0,               "",      0, 0, 1e15, counter, work,     "")                            \
  ROW(count_1,               "",      0, 0, 1e15, counter, work,     "")                            \
  ROW(count_2,               "",      0, 0, 1e15, counter, work,     "")                            \
  ROW(count_3,               "",      0, 0, 1e15, counter, work,     "")                            \
  ROW(count_4,               "",      0, 0, 1e15, counter, work,     "")                            \
  ROW(count_5,               "",      0, 0, 1e15, counter, work,     "")                            \
  ROW(count_6,               "",      0, 0, 1e15, counter, work,     "")                            \
  ROW(count_7,               "",      0, 0, 1e15, counter, work,     "")                            \
  ROW(job_cpu_s,             "s",     2, 0, 1e12, counter, host,     "")                            \
  ROW(job_rss_mib,           "MiB",   0, 0, 1e9,  level,   host,     "")                            \
  ROW(job_read_mib,          "MiB",   2, 0, 1e12, counter, host,     "")                            \
  ROW(job_write_mib,         "MiB",   2, 0, 1e12, counter, host,     "")                            \
  ROW(job_disk_read_mib,     "MiB",   2, 0, 1e12, counter, host,     "")                            \
  ROW(job_disk_write_mib,    "MiB",   2, 0, 1e12, counter, host,     "")                            \
  ROW(job_cpu_wait_s,        "s",     2, 0, 1e12, counter, host,     "")
// clang-format on

enum class Metric : std::uint8_t {
#define GPUTAPE_ENUMERATOR(name, ...) name,
  GPUTAPE_METRICS(GPUTAPE_ENUMERATOR)
#undef GPUTAPE_ENUMERATOR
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
  work,      // of what the job gets done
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

inline constexpr auto kMetrics = [] {
  using enum MetricKind;
  using enum MetricRole;
#define GPUTAPE_INFO(name, ...) {#name, __VA_ARGS__},
  return std::to_array<MetricInfo>({GPUTAPE_METRICS(GPUTAPE_INFO)});
#undef GPUTAPE_INFO
}();

inline constexpr size_t kMetricCount = kMetrics.size();
static_assert(std::is_partitioned(kMetrics.begin(), kMetrics.end(),
                                  [](const MetricInfo& of) { return of.role != MetricRole::host; }),
              "the importers take the host's metrics from the end of a row");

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

}  // namespace gputape::inline model
