// What differs between GPU models.
#pragma once

#include <optional>
#include <string_view>

namespace gputape::sim {

// The values are NVML's own.
enum class Architecture : unsigned { kTuring = 6, kAmpere, kAda, kHopper, kBlackwell };

// A Radeon counts as a GeForce, and an APU as having unified memory.
enum class Family { kHbm, kPassiveGddr, kGeForce, kUnifiedMemory };

struct Clocks {
  unsigned sm_mhz;
  unsigned memory_mhz;
};

// Unless it was measured, a reading is the mean of its whole period, and comes at once.
struct UtilizationTiming {
  double period_s = 1.0 / 6;
  std::optional<double> window_s = std::nullopt;
  double lag_s = 0;
};

struct TableVersion {
  int format = 0;
  int revision = 0;

  bool operator==(const TableVersion&) const = default;
};

struct Card {
  std::string_view model;
  std::string_view name;
  Architecture architecture;
  Family family;
  unsigned pci_device_id;
  unsigned compute_capability;  // 90 for 9.0
  double memory_total_mib;
  double reserved_mib;
  double idle_w;     // with no context
  double resting_w;  // with a context, which keeps the clocks up, and no kernel
  double spin_w;     // while a kernel waits for other ranks
  double busy_w;
  double power_limit_w;
  double usage_window_s;    // averaging window of nvmlDeviceGetPowerUsage
  double instant_window_s;  // averaging window of the instant power field
  double idle_c;
  double busy_c;
  Clocks idle_clocks;
  Clocks busy_clocks;
  unsigned nvlinks;
  UtilizationTiming utilization = {};
  TableVersion gpu_metrics = {};  // only on AMD's

  bool is_amd() const { return (pci_device_id & 0xFFFF) == 0x1002; }

  // A spin's draw above resting, as a share of full work's.
  double spin_share() const {
    return busy_w > resting_w ? (spin_w - resting_w) / (busy_w - resting_w) : 0;
  }
};

// Null for an unknown model.
const Card* find_card(std::string_view model);

}  // namespace gputape::sim
