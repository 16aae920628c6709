// The binary file `gpu_metrics`.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sim/model/cards.hpp"

namespace gputape::sim {

struct TableReadings {
  std::uint64_t hotspot_c = 0;
  std::uint64_t busy_pct = 0;
  std::uint64_t memory_busy_pct = 0;
  std::uint64_t power_w = 0;
  double energy_j = 0;
  double time_s = 0;
  bool is_power_throttled = false;
  bool is_heat_throttled = false;
  double power_throttled_s = 0;
  double heat_throttled_s = 0;
  std::vector<std::uint64_t> partition_busy_pct;  // one, if the card is whole
};

// Only 1.3 and 1.8 get readings. Any other version has every field left out.
std::string metrics_table(TableVersion version, const TableReadings& readings);

}  // namespace gputape::sim
