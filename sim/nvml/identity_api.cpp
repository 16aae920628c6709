// Finding a GPU, and what never changes about it.
#include <strings.h>

#include <cstdio>

#include "sim/nvml/driver.hpp"

namespace gputape::sim {
namespace {

PciInfo pci_info(int gpu, const Card& card) {
  PciInfo info{};
  info.bus = (0x18 + 3 * static_cast<unsigned>(gpu)) & 0xFF;
  info.device_id = card.pci_device_id;
  std::snprintf(info.bus_id_legacy, sizeof info.bus_id_legacy, "0000:%02X:00.0", info.bus);
  std::snprintf(info.bus_id, sizeof info.bus_id, "00000000:%02X:00.0", info.bus);
  return info;
}

const Device* find_by_uuid(const Scenario& scenario, std::string_view uuid) {
  for (int index = 0; const Gpu& gpu : scenario.gpus) {
    if (gpu.uuid == uuid) return handle_of(index);
    for (int position = 0; const MigInstance& instance : gpu.mig) {
      if (instance.uuid == uuid) return handle_of(index, position);
      ++position;
    }
    ++index;
  }
  return nullptr;
}

const Device* find_by_bus_id(const Scenario& scenario, const char* bus_id) {
  for (int index = 0; const Gpu& gpu : scenario.gpus) {
    const PciInfo info = pci_info(index, gpu.card);
    if (strcasecmp(bus_id, info.bus_id) == 0 || strcasecmp(bus_id, info.bus_id_legacy) == 0) {
      return handle_of(index);
    }
    ++index;
  }
  return nullptr;
}

const MigInstance& instance_of(const DeviceCall& call) {
  return call.spec().mig[static_cast<std::size_t>(call.instance())];
}

std::string name_of(const DeviceCall& call) {
  if (!call.is_instance()) return call.spec().name;
  const MigInstance& instance = instance_of(call);
  const auto gigabytes = static_cast<long>(instance.memory_total_mib + 1023) / 1024;
  return call.spec().name + " MIG " + std::to_string(instance.slices) + "g." +
         std::to_string(gigabytes) + "gb";
}

}  // namespace

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetHandleByIndex_v2(unsigned index, const Device** device) {
  return call_lookup(__func__, device, kInvalidArgument, [=](const Scenario& scenario) {
    return index < scenario.nvidia_count() ? handle_of(static_cast<int>(index)) : nullptr;
  });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetHandleByUUID(const char* uuid, const Device** device) {
  if (uuid == nullptr) return kInvalidArgument;
  return call_lookup(__func__, device, kNotFound,
                     [=](const Scenario& scenario) { return find_by_uuid(scenario, uuid); });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetHandleByPciBusId_v2(const char* id, const Device** device) {
  if (id == nullptr) return kInvalidArgument;
  return call_lookup(__func__, device, kNotFound,
                     [=](const Scenario& scenario) { return find_by_bus_id(scenario, id); });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetIndex(const Device* device, unsigned* index) {
  return read_number(__func__, device, index, [](DeviceCall& call) {
    return static_cast<unsigned>(call.is_instance() ? call.instance() : call.index());
  });
}

// In the reverse order of the indices: on real machines the two need not agree.
GPUTAPE_SIM_EXPORT Status nvmlDeviceGetMinorNumber(const Device* device, unsigned* minor) {
  return read_number(__func__, device, minor, [](DeviceCall& call) {
    return call.machine().scenario.nvidia_count() - 1 - static_cast<std::size_t>(call.index());
  });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetUUID(const Device* device, char* uuid, unsigned size) {
  return call_device(__func__, device, [=](DeviceCall& call) {
    return copy_text(call.is_instance() ? instance_of(call).uuid : call.spec().uuid, uuid, size);
  });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetName(const Device* device, char* name, unsigned size) {
  return call_device(__func__, device,
                     [=](DeviceCall& call) { return copy_text(name_of(call), name, size); });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetSerial(const Device* device, char* serial, unsigned size) {
  return call_device(__func__, device, [=](DeviceCall& call) {
    if (call.is_instance() || call.card().family == Family::kGeForce) return kNotSupported;
    return copy_text(std::to_string(1'650'000'000'000 + call.index()), serial, size);
  });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetPciInfo_v3(const Device* device, PciInfo* info) {
  return call_device(__func__, device, [=](DeviceCall& call) {
    if (info == nullptr) return kInvalidArgument;
    if (call.is_instance()) return kNotSupported;
    *info = pci_info(call.index(), call.card());
    return kSuccess;
  });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetCudaComputeCapability(const Device* device, int* major,
                                                             int* minor) {
  return call_device(__func__, device, [=](DeviceCall& call) {
    if (major == nullptr || minor == nullptr) return kInvalidArgument;
    *major = static_cast<int>(call.card().compute_capability / 10);
    *minor = static_cast<int>(call.card().compute_capability % 10);
    return kSuccess;
  });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetNvLinkState(const Device* device, unsigned link,
                                                   unsigned* is_active) {
  return read_number(__func__, device, is_active, [=](DeviceCall& call) -> Reading {
    if (call.is_instance() || call.card().nvlinks == 0) return kNotSupported;
    if (link >= call.card().nvlinks) return kInvalidArgument;
    return call.is_mig_parent() ? 0U : 1U;
  });
}

}  // namespace gputape::sim
