// The calls that enumerate MIG instances.
#include "sim/nvml/driver.hpp"

namespace gputape::sim {
namespace {

bool supports_mig(const DeviceCall& call) {
  return call.is_mig_parent() || (!call.is_instance() && call.card().family == Family::kHbm);
}

}  // namespace

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetMigMode(const Device* device, unsigned* current,
                                               unsigned* pending) {
  return call_device(__func__, device, [=](DeviceCall& call) {
    if (current == nullptr || pending == nullptr) return kInvalidArgument;
    if (!supports_mig(call)) return kNotSupported;
    *current = *pending = call.is_mig_parent() ? 1 : 0;
    return kSuccess;
  });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetMaxMigDeviceCount(const Device* device, unsigned* count) {
  return read_number(__func__, device, count, [](DeviceCall& call) {
    return supports_mig(call) ? unsigned{kMaxMigInstances} : 0U;
  });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetMigDeviceHandleByIndex(const Device* device, unsigned index,
                                                              const Device** instance) {
  return call_device(__func__, device, [=](DeviceCall& call) {
    if (instance == nullptr || index >= kMaxMigInstances) return kInvalidArgument;
    if (!supports_mig(call)) return kNotSupported;
    if (index >= call.spec().mig.size()) return kNotFound;
    *instance = handle_of(call.index(), static_cast<int>(index));
    return kSuccess;
  });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetDeviceHandleFromMigDeviceHandle(const Device* device,
                                                                       const Device** parent) {
  return call_device(__func__, device, [=](DeviceCall& call) {
    if (parent == nullptr || !call.is_instance()) return kInvalidArgument;
    *parent = handle_of(call.index());
    return kSuccess;
  });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceIsMigDeviceHandle(const Device* device, unsigned* is_instance) {
  return read_number(__func__, device, is_instance,
                     [](DeviceCall& call) { return call.is_instance() ? 1U : 0U; });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetGpuInstanceId(const Device* device, unsigned* id) {
  return read_number(__func__, device, id, [](DeviceCall& call) {
    return call.is_instance() ? Reading(gpu_instance_id(call.instance())) : Reading(kNotSupported);
  });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetComputeInstanceId(const Device* device, unsigned* id) {
  return read_number(__func__, device, id, [](DeviceCall& call) {
    return call.is_instance() ? Reading(0U) : Reading(kNotSupported);
  });
}

}  // namespace gputape::sim
