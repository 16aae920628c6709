// Readings that were recorded on real GPUs, on the scenario's clock.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gputape::sim {

// In the order of kTraceColumns.
enum class Column {
  kUtilization,
  kMemoryUtilization,
  kPower,
  kSmActivity,
  kSmOccupancy,
  kTensorActivity,
  kDramActivity,
  kPcieTx,
  kPcieRx,
  kNvlinkTx,
  kNvlinkRx,
  kMemoryUsed,
  kMemoryFree,
  kMemoryTotal,
  kPowerLimit,
  kTemperature,
  kMemoryTemperature,
  kFan,
  kSmClock,
  kMemoryClock,
  kClockReasons
};

inline constexpr auto kTraceColumns = std::to_array<std::string_view>(
    {"utilization_pct",     "memory_busy_pct",      "power_w",
     "sm_active_pct",       "sm_occupancy_pct",     "tensor_active_pct",
     "dram_active_pct",     "pcie_tx_mib_per_s",    "pcie_rx_mib_per_s",
     "nvlink_tx_mib_per_s", "nvlink_rx_mib_per_s",  "memory_used_mib",
     "memory_free_mib",     "memory_total_mib",     "power_limit_w",
     "temperature_c",       "memory_temperature_c", "fan_pct",
     "sm_clock_mhz",        "memory_clock_mhz",     "clock_event_reasons"});
static_assert(kTraceColumns.size() == static_cast<std::size_t>(Column::kClockReasons) + 1);

// As on a tape, a window's reading describes the time before it, and a level's the time after it.
constexpr bool is_window(Column column) { return column < Column::kMemoryUsed; }

struct TraceReading {
  double time_s;
  double value;
};

// The part of a trace that is played, in the trace's own seconds.
struct Stretch {
  double from_s = 0;
  double speed = 1;

  double scenario_s(double trace_s) const { return (trace_s - from_s) / speed; }
};

class TraceSeries {
 public:
  TraceSeries() = default;
  // The readings are in order of time.
  TraceSeries(Column column, const std::vector<TraceReading>& readings, Stretch stretch);

  bool empty() const { return pieces_.empty(); }
  // Nothing in a gap, and outside the trace.
  std::optional<double> at(double time_s) const;
  // What the series last read, however long ago; nothing before it begins.
  std::optional<double> last_known(double time_s) const;
  bool has_gap(double from_s, double to_s) const;
  // Gaps count for nothing in these.
  double integral(double from_s, double to_s) const;
  std::optional<double> mean(double from_s, double to_s) const;
  double highest(double from_s, double to_s) const;

 private:
  struct Totals {
    double integral = 0;
    double covered_s = 0;
  };
  struct Piece {
    double from_s;
    double to_s;
    double value;
    Totals before;
  };

  // Null if none has begun by then.
  const Piece* last_begun(double time_s) const;
  Totals totals_until(double time_s) const;

  std::vector<Piece> pieces_;
};

struct GpuTrace {
  std::array<TraceSeries, kTraceColumns.size()> series;
  // A real counter runs on through a gap, and what it counted there is not known.
  bool has_energy_counter = false;

  const TraceSeries& operator[](Column column) const {
    return series[static_cast<std::size_t>(column)];
  }
};

struct Trace {
  std::vector<GpuTrace> gpus;  // by host and index
  double last_s = 0;           // of the last row, in the trace's own seconds
};

// Reads what `gputape report --csv` writes; throws std::runtime_error.
Trace read_trace(const std::string& path, Stretch stretch);

}  // namespace gputape::sim
