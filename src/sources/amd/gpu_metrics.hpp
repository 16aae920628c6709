#pragma once

// The binary file `gpu_metrics`, in which a card's firmware gives a table of its readings.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace gputape::sources::amd {

// The firmware's cycles, and those in which a limit held the clocks down. They wrap.
struct ThrottleCounters {
  std::uint32_t all = 0;
  std::uint32_t power = 0;
  std::vector<std::uint32_t> heat = {};  // one for each sensor
};

struct GpuMetrics {
  int format = 0;  // 1 on a card, and above on an APU
  int revision = 0;
  bool is_known = false;  // if not, nothing below is

  std::optional<double> busy_pct;
  std::optional<double> memory_busy_pct;
  std::optional<double> power_w;
  std::optional<double> energy_j;    // if its unit is what AMD says, which not every card keeps to
  std::vector<double> die_busy_pct;  // in the order in which partitions take the dies

  // A version has the first two, the third or none.
  std::optional<bool> is_power_throttled;
  std::optional<bool> is_heat_throttled;
  std::optional<ThrottleCounters> throttle_counters;
};

// Takes any bytes. Nothing if they are not a whole table.
std::optional<GpuMetrics> decode_gpu_metrics(std::string_view bytes);

}  // namespace gputape::sources::amd
