#pragma once

// The bits of `clock_event_reasons`, which are NVIDIA's.

#include <cstdint>

namespace gputape::inline model {

// Which clock event reasons count as throttling: the software cap and the power brake; software
// and hardware thermal slowdown. Idle, application and display clocks are not faults.
inline constexpr std::uint64_t kPowerThrottleReasons = 0x4 | 0x80;
inline constexpr std::uint64_t kThermalThrottleReasons = 0x20 | 0x40;

// A hardware slowdown that is not for heat is for power, whether or not the brake is named.
constexpr bool is_among(std::uint64_t reasons, std::uint64_t wanted) {
  const bool is_unnamed_brake = (reasons & (0x8 | 0x40)) == 0x8;
  return ((reasons | (is_unnamed_brake ? 0x80 : 0)) & wanted) != 0;
}

}  // namespace gputape::inline model
