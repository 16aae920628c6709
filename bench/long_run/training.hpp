#pragma once

// A made-up training run, the same on every machine, for measuring speed and size.

#include <cstdint>

#include "base/time.hpp"

namespace gputape::bench {

inline constexpr Millis kTickMs = 100;
inline constexpr Millis kStartUnixMs = 1'767'571'200'000;  // 2026-01-05 00:00 UTC
inline constexpr int kMemoryTotalMib = 81'559;
inline constexpr int kPowerLimitW = 700;

struct GpuState {
  Millis time_ms = 0;
  int utilization_pct = 0;
  int memory_busy_pct = 0;
  int memory_used_mib = 0;
  int power_cw = 0;  // hundredths of a watt
  int temperature_c = 0;
  int sm_clock_mhz = 0;
  bool is_capped = false;
};

// Half a minute of start-up, then epochs of half an hour, each of which ends in a minute of
// validation and a checkpoint of 12 s. A starved run also waits for data for a third of each step.
class Training {
 public:
  Training(int gpu, bool is_starved);

  GpuState next_tick();

 private:
  int load_pct(Millis time_ms);
  int noise(int span);

  int gpu_;
  bool is_starved_;
  std::uint64_t random_;
  Millis tick_ms_ = 0;
  double temperature_c_ = 32;
};

}  // namespace gputape::bench
