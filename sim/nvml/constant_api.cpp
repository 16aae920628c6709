// Settings and engines that are not simulated, but that other monitors ask about.
#include "sim/nvml/driver.hpp"

namespace gputape::sim {
namespace {

Status read_constant(std::string_view function, const Device* device, unsigned* out,
                     unsigned value) {
  return read_number(function, device, out, [=](DeviceCall& call) {
    return call.is_instance() ? Reading(kNotSupported) : Reading(value);
  });
}

Status read_idle_engine(std::string_view function, const Device* device, unsigned* percent,
                        unsigned* period_us) {
  return call_device(function, device, [=](DeviceCall& call) {
    if (percent == nullptr || period_us == nullptr) return kInvalidArgument;
    if (!call.spec().mig.empty()) return kNotSupported;
    *percent = 0;
    *period_us = 166'667;
    return kSuccess;
  });
}

Status refuse(std::string_view function, const Device* device) {
  return call_device(function, device, [](DeviceCall&) { return kNotSupported; });
}

}  // namespace

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetPersistenceMode(const Device* device, unsigned* mode) {
  return read_constant(__func__, device, mode, 1);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetComputeMode(const Device* device, unsigned* mode) {
  return read_constant(__func__, device, mode, 0);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetDisplayMode(const Device* device, unsigned* mode) {
  return read_constant(__func__, device, mode, 0);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetDisplayActive(const Device* device, unsigned* is_active) {
  return read_constant(__func__, device, is_active, 0);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetEncoderUtilization(const Device* device, unsigned* percent,
                                                          unsigned* period_us) {
  return read_idle_engine(__func__, device, percent, period_us);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetDecoderUtilization(const Device* device, unsigned* percent,
                                                          unsigned* period_us) {
  return read_idle_engine(__func__, device, percent, period_us);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetTotalEccErrors(const Device* device, unsigned /*type*/,
                                                      unsigned /*counter*/, std::uint64_t* count) {
  return read_number(__func__, device, count, [](DeviceCall& call) {
    return call.card().family == Family::kGeForce ? Reading(kNotSupported) : Reading(0U);
  });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetDriverModel(const Device* device, unsigned* /*current*/,
                                                   unsigned* /*pending*/) {
  return refuse(__func__, device);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetPcieThroughput(const Device* device, unsigned /*direction*/,
                                                      unsigned* /*rate*/) {
  return refuse(__func__, device);
}

}  // namespace gputape::sim
