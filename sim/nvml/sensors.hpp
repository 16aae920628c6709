// How the sensors see the truth: late, averaged, in steps, or not at all.
#pragma once

#include "sim/nvml/driver.hpp"

namespace gputape::sim {

inline constexpr double kBytesPerMib = 1 << 20;
// Memory utilization for each point of GPU utilization, at full effort.
inline constexpr double kMemoryActivity = 0.5;

// What a sensor with this timing showed at a time, before noise and faults.
double sensed(const LoadHistory& history, const SensorTiming& timing, double time_s);
double sensed_power_w(const DeviceCall& call, const SensorTiming& timing, double time_s);

Status read_utilization(const DeviceCall& call, Utilization& out);
Status read_memory(const DeviceCall& call, MemoryV2& out);
Reading power_mw(const DeviceCall& call, const SensorTiming& timing);
Reading power_limit_mw(const DeviceCall& call);
Reading default_power_limit_mw(const DeviceCall& call);
Reading energy_mj(const DeviceCall& call);
Reading temperature_c(const DeviceCall& call, unsigned sensor);
Reading memory_temperature_c(const DeviceCall& call);
Reading fan_pct(const DeviceCall& call);
Reading clock_mhz(const DeviceCall& call, unsigned clock);
Reading max_clock_mhz(const DeviceCall& call, unsigned clock);
Reading clock_event_reasons(const DeviceCall& call);
Reading performance_state(const DeviceCall& call);

}  // namespace gputape::sim
