// The calls that read a GPU's sensors.
#include <algorithm>
#include <bit>

#include "sim/nvml/sensors.hpp"

namespace gputape::sim {
namespace {

enum Field : unsigned {
  kMemoryTemperatureField = 82,
  kEnergyField = 83,
  kAveragePowerField = 185,
  kInstantPowerField = 186,
  kPowerLimitField = 190,
};

Reading read_field(const DeviceCall& call, const FieldValue& field) {
  if (field.id == kMemoryTemperatureField) return memory_temperature_c(call);
  if (field.id == kEnergyField) return energy_mj(call);
  if (!driver_series().has_power_fields || field.scope != 0) return kNotSupported;
  if (field.id == kInstantPowerField) return power_mw(call, call.spec().instant_power);
  if (field.id == kPowerLimitField) return power_limit_mw(call);
  const bool has_average = call.card().usage_window_s >= 1;
  if (field.id == kAveragePowerField && has_average) return power_mw(call, call.spec().power);
  return kNotSupported;
}

void fill_field(const DeviceCall& call, FieldValue& field) {
  const Reading reading = read_field(call, field);
  field.status = reading.status;
  field.timestamp_us = call.machine().state.epoch_us(call.now_s());
  field.latency_us = 0;
  field.type = field.id == kEnergyField ? kUnsigned64 : kUnsigned32;
  if (field.type == kUnsigned64) {
    field.value.u64 = reading.value;
  } else {
    field.value.u32 = static_cast<std::uint32_t>(reading.value);
  }
}

}  // namespace

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetFieldValues(const Device* device, int count,
                                                   FieldValue* fields) {
  const bool is_valid = fields != nullptr && count >= 0;
  const bool has_energy = is_valid && std::any_of(fields, fields + count, [](const FieldValue& of) {
                            return of.id == kEnergyField;
                          });
  const auto fill = [=](DeviceCall& call) {
    if (!is_valid) return kInvalidArgument;
    for (int i = 0; i < count; ++i) fill_field(call, fields[i]);
    return kSuccess;
  };
  return call_device(__func__, device, fill,
                     has_energy ? "nvmlDeviceGetTotalEnergyConsumption" : "");
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetUtilizationRates(const Device* device, Utilization* rates) {
  return call_device(__func__, device, [=](DeviceCall& call) {
    return rates == nullptr ? kInvalidArgument : read_utilization(call, *rates);
  });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetMemoryInfo(const Device* device, Memory* memory) {
  return call_device(__func__, device, [=](DeviceCall& call) {
    if (memory == nullptr) return kInvalidArgument;
    MemoryV2 detail{};
    const Status status = read_memory(call, detail);
    const std::uint64_t used =
        call.forced(Metric::kMemoryUsed).value_or(detail.used + detail.reserved);
    if (status == kSuccess) *memory = {detail.total, detail.free, used};
    return status;
  });
}

// With a resizable BAR, the aperture maps all memory in use.
GPUTAPE_SIM_EXPORT Status nvmlDeviceGetBAR1MemoryInfo(const Device* device, Memory* aperture) {
  return call_device(__func__, device, [=](DeviceCall& call) {
    if (aperture == nullptr) return kInvalidArgument;
    MemoryV2 memory{};
    const Status status = read_memory(call, memory);
    const std::uint64_t total = std::bit_ceil(memory.total);
    if (status == kSuccess) *aperture = {total, total - memory.used, memory.used};
    return status;
  });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetPowerUsage(const Device* device, unsigned* milliwatts) {
  return read_number(__func__, device, milliwatts,
                     [](DeviceCall& call) { return power_mw(call, call.spec().power); });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetEnforcedPowerLimit(const Device* device, unsigned* limit) {
  return read_number(__func__, device, limit, power_limit_mw);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetPowerManagementLimit(const Device* device, unsigned* limit) {
  return read_number(__func__, device, limit, power_limit_mw);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetPowerManagementDefaultLimit(const Device* device,
                                                                   unsigned* limit) {
  return read_number(__func__, device, limit, default_power_limit_mw);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetTotalEnergyConsumption(const Device* device,
                                                              std::uint64_t* millijoules) {
  return read_number(__func__, device, millijoules, energy_mj);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetTemperature(const Device* device, unsigned sensor,
                                                   unsigned* celsius) {
  return read_number(__func__, device, celsius,
                     [=](DeviceCall& call) { return temperature_c(call, sensor); });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetFanSpeed(const Device* device, unsigned* percent) {
  return read_number(__func__, device, percent, fan_pct);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetClockInfo(const Device* device, unsigned clock,
                                                 unsigned* mhz) {
  return read_number(__func__, device, mhz,
                     [=](DeviceCall& call) { return clock_mhz(call, clock); });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetMaxClockInfo(const Device* device, unsigned clock,
                                                    unsigned* mhz) {
  return read_number(__func__, device, mhz,
                     [=](DeviceCall& call) { return max_clock_mhz(call, clock); });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetCurrentClocksThrottleReasons(const Device* device,
                                                                    std::uint64_t* reasons) {
  return read_number(__func__, device, reasons, clock_event_reasons);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetPerformanceState(const Device* device, unsigned* state) {
  return read_number(__func__, device, state, performance_state);
}

}  // namespace gputape::sim
