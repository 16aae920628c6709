#include "sim/nvml/sensors.hpp"

#include <algorithm>
#include <cmath>

namespace gputape::sim {
namespace {

// A real counter runs from when the driver loaded, long before any job.
constexpr double kEnergyAtStartJ = 22e6;
constexpr std::uint64_t kGlitchedEnergyMj = 200'000;
constexpr std::uint64_t kIdleReason = 0x1;
constexpr std::uint64_t kSlowdownReasons = 0xEC;  // power cap, thermal, hardware, power brake
constexpr double kSlowedClockShare = 0.7;

enum Clock : unsigned { kGraphicsClock, kSmClock, kMemoryClock, kVideoClock };

// A hash (SplitMix64) and no generator, so that every reader of one update sees the same value.
double power_noise_w(const DeviceCall& call, const SensorTiming& timing) {
  const auto update = static_cast<std::uint64_t>(call.now_s() / timing.period_s);
  std::uint64_t bits =
      (update * kMaxGpus + static_cast<unsigned>(call.index()) + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return call.spec().power_noise_w * (static_cast<double>(bits >> 11) * 0x1p-52 - 1);
}

// Clocks rise at once and fall a moment after the last context closes.
bool is_active(const DeviceCall& call) {
  const LoadHistory& awake = call.state().awake;
  return awake.level() > 0 || sensed(awake, {}, call.now_s()) > 1e-6;
}

std::uint64_t scripted_reasons(const DeviceCall& call) {
  std::uint64_t reasons = 0;
  for (const Fault& fault : call.machine().scenario.faults) {
    if (call.suffers(fault, FaultKind::kThrottle)) reasons |= fault.argument;
  }
  return reasons;
}

// Each glitch spoils the first reading after its time, whoever takes it.
bool spend_glitch(const DeviceCall& call) {
  std::uint64_t bit = 1;
  for (const Fault& fault : call.machine().scenario.faults) {
    if (call.suffers(fault, FaultKind::kCounterGlitch) &&
        (call.state().spent_glitches & bit) == 0) {
      call.state().spent_glitches |= bit;
      return true;
    }
    bit <<= 1;
  }
  return false;
}

double die_temperature_c(const DeviceCall& call) {
  return std::lerp(call.card().idle_c, call.card().busy_c, call.state().heat);
}

Reading select_clock(const DeviceCall& call, Clocks clocks, unsigned clock) {
  if (clock > kVideoClock) return kInvalidArgument;
  if (call.is_instance()) return kNotSupported;
  if (clock == kVideoClock) return std::max(clocks.sm_mhz * 3 / 4, 540U);
  if (clock != kMemoryClock) return clocks.sm_mhz;
  if (call.card().family == Family::kUnifiedMemory) return kNotSupported;
  return clocks.memory_mhz;
}

std::uint64_t to_bytes(double mib) { return static_cast<std::uint64_t>(mib * kBytesPerMib); }

Reading from_trace(const DeviceCall& call, Column column, double scale = 1) {
  const TraceSeries& series = (*call.spec().trace)[column];
  if (series.empty()) return kNotSupported;
  const std::optional<double> value = series.at(call.now_s());
  if (!value) return kNotFound;
  return static_cast<std::uint64_t>(std::llround(*value * scale));
}

// Faults act on a replay as they do on the model.
Reading replayed(const DeviceCall& call, Column column, Metric metric, double scale = 1) {
  if (const auto value = call.forced(metric)) return *value;
  return from_trace(call, column, scale);
}

Status replay_utilization(const DeviceCall& call, Utilization& out) {
  const Reading gpu = replayed(call, Column::kUtilization, Metric::kUtilization);
  if (gpu.status != kSuccess) return gpu.status;
  // One call gives both, so it cannot refuse the second alone.
  const Reading memory = replayed(call, Column::kMemoryUtilization, Metric::kMemoryUtilization);
  out.gpu = static_cast<unsigned>(gpu.value);
  out.memory = static_cast<unsigned>(memory.status == kSuccess ? memory.value : kValueNotAvailable);
  return kSuccess;
}

Status replay_memory(const DeviceCall& call, MemoryV2& out) {
  const Reading used = from_trace(call, Column::kMemoryUsed, kBytesPerMib);
  if (used.status != kSuccess) return used.status;
  out.total = to_bytes(call.card().memory_total_mib);
  const std::uint64_t unused = out.total - std::min(used.value, out.total);
  const Reading free = from_trace(call, Column::kMemoryFree, kBytesPerMib);
  out.reserved = free.status == kSuccess ? unused - std::min(free.value, unused)
                                         : std::min(to_bytes(call.card().reserved_mib), unused);
  out.free = unused - out.reserved;
  out.used = call.forced(Metric::kMemoryUsed).value_or(used.value);
  return kSuccess;
}

Reading replay_clock(const DeviceCall& call, unsigned clock) {
  if (clock > kVideoClock) return kInvalidArgument;
  if (clock == kVideoClock) return kNotSupported;
  if (clock == kMemoryClock) return replayed(call, Column::kMemoryClock, Metric::kMemoryClock);
  return replayed(call, Column::kSmClock, Metric::kSmClock);
}

}  // namespace

double sensed(const LoadHistory& history, const SensorTiming& timing, double time_s) {
  const double end_s = timing.last_update_s(time_s) - timing.lag_s;
  return history.mean(end_s - timing.window_s, end_s);
}

double sensed_power_w(const DeviceCall& call, const SensorTiming& timing, double time_s) {
  const double end_s = timing.last_update_s(time_s) - timing.lag_s;
  return (call.energy_j(end_s) - call.energy_j(end_s - timing.window_s)) / timing.window_s;
}

Status read_utilization(const DeviceCall& call, Utilization& out) {
  if (call.spec().trace) return replay_utilization(call, out);
  if (!call.spec().mig.empty()) return kNotSupported;
  const SensorTiming& timing = call.spec().utilization;
  const double percent = 100 * sensed(call.state().load, timing, call.now_s());
  const double work_pct = 100 * sensed(call.state().work, timing, call.now_s());
  out.gpu = static_cast<unsigned>(call.reported(Metric::kUtilization, percent));
  out.memory =
      static_cast<unsigned>(call.reported(Metric::kMemoryUtilization, work_pct * kMemoryActivity));
  return kSuccess;
}

Status read_memory(const DeviceCall& call, MemoryV2& out) {
  if (call.spec().trace) return replay_memory(call, out);
  if (call.card().family == Family::kUnifiedMemory) return kNotSupported;
  if (call.is_mig_parent()) return kNoPermission;
  const std::uint64_t capacity = to_bytes(call.capacity_mib(call.instance()));
  const std::uint64_t used = to_bytes(call.used_mib(call.instance()));
  out.reserved = call.is_instance() ? 0 : to_bytes(call.card().reserved_mib);
  out.total = capacity + out.reserved;
  out.free = capacity - used;
  out.used = call.forced(Metric::kMemoryUsed).value_or(used);
  return kSuccess;
}

Reading power_mw(const DeviceCall& call, const SensorTiming& timing) {
  if (call.spec().trace) return replayed(call, Column::kPower, Metric::kPower, 1e3);
  if (call.is_instance()) return kNotSupported;
  const double watts = sensed_power_w(call, timing, call.now_s());
  return call.reported(Metric::kPower, 1e3 * (watts + power_noise_w(call, timing)));
}

Reading power_limit_mw(const DeviceCall& call) {
  if (call.spec().trace) return replayed(call, Column::kPowerLimit, Metric::kPowerLimit, 1e3);
  if (call.is_instance() || call.card().family == Family::kUnifiedMemory) return kNotSupported;
  return call.reported(Metric::kPowerLimit, 1e3 * call.card().power_limit_w);
}

Reading default_power_limit_mw(const DeviceCall& call) {
  if (call.spec().trace || call.is_instance() || call.card().family == Family::kUnifiedMemory)
    return kNotSupported;
  return static_cast<std::uint64_t>(1e3 * call.card().power_limit_w);
}

Reading energy_mj(const DeviceCall& call) {
  if (call.is_instance()) return kNotSupported;
  if (call.spec().trace) {
    if (!call.spec().trace->has_energy_counter) return kNotSupported;
    const Reading power = from_trace(call, Column::kPower);
    if (power.status != kSuccess) return power;
  }
  if (spend_glitch(call)) return kGlitchedEnergyMj;
  const GpuState& state = call.state();
  const double offset_j = state.counter_was_reset ? -state.energy_at_reset_j : kEnergyAtStartJ;
  const SensorTiming& timing = call.spec().energy;
  const double energy_j = call.energy_j(timing.last_update_s(call.now_s()) - timing.lag_s);
  return call.reported(Metric::kEnergy, 1e3 * (offset_j + energy_j));
}

Reading temperature_c(const DeviceCall& call, unsigned sensor) {
  if (sensor != 0) return kInvalidArgument;
  if (call.spec().trace) return replayed(call, Column::kTemperature, Metric::kTemperature);
  if (call.is_instance()) return kNotSupported;
  return call.reported(Metric::kTemperature, die_temperature_c(call));
}

Reading memory_temperature_c(const DeviceCall& call) {
  if (call.spec().trace) {
    return replayed(call, Column::kMemoryTemperature, Metric::kMemoryTemperature);
  }
  if (call.is_instance() || call.card().family != Family::kHbm) return kNotSupported;
  // HBM is warmer than the die at idle and cooler under load.
  const double celsius = die_temperature_c(call) + std::lerp(6.0, -8.0, call.state().heat);
  return call.reported(Metric::kMemoryTemperature, celsius);
}

Reading fan_pct(const DeviceCall& call) {
  if (call.spec().trace) return replayed(call, Column::kFan, Metric::kFan);
  if (call.is_instance() || call.card().family != Family::kGeForce) return kNotSupported;
  return call.reported(Metric::kFan, std::lerp(30.0, 75.0, call.state().heat));
}

Reading clock_mhz(const DeviceCall& call, unsigned clock) {
  if (call.spec().trace) return replay_clock(call, clock);
  Clocks clocks = is_active(call) ? call.card().busy_clocks : call.card().idle_clocks;
  const double share = (scripted_reasons(call) & kSlowdownReasons) != 0 ? kSlowedClockShare : 1;
  clocks.sm_mhz = static_cast<unsigned>(call.reported(Metric::kSmClock, clocks.sm_mhz * share));
  clocks.memory_mhz = static_cast<unsigned>(call.reported(Metric::kMemoryClock, clocks.memory_mhz));
  return select_clock(call, clocks, clock);
}

Reading max_clock_mhz(const DeviceCall& call, unsigned clock) {
  return select_clock(call, call.card().busy_clocks, clock);
}

Reading clock_event_reasons(const DeviceCall& call) {
  if (call.is_instance()) return kNotSupported;
  if (const std::uint64_t reasons = scripted_reasons(call)) return reasons;
  if (call.spec().trace) return from_trace(call, Column::kClockReasons);
  return is_active(call) ? 0 : kIdleReason;
}

Reading performance_state(const DeviceCall& call) {
  if (call.is_instance() || call.spec().trace) return kNotSupported;
  if (call.card().family != Family::kGeForce) return 0U;
  return is_active(call) ? 2U : 8U;
}

}  // namespace gputape::sim
