#include "sources/nvidia/discovery.hpp"

#include <algorithm>
#include <cstring>

#include "base/text.hpp"

namespace gputape::sources::nvml {
namespace {

void read_names(Library& library, Gpu& gpu) {
  gpu.device.uuid = valid_utf8(
      ask_text([&](char* text, unsigned size) { return library.uuid(gpu.own, text, size); }));
  const std::string name =
      ask_text([&](char* text, unsigned size) { return library.name(gpu.own, text, size); });
  if (!name.empty()) gpu.device.name = valid_utf8(name);
}

std::vector<Gpu> mig_instances(Library& library, const Gpu& parent) {
  constexpr unsigned kMostSlots = 64;
  std::vector<Gpu> instances;
  unsigned mode = 0;
  unsigned pending_mode = 0;
  unsigned slots = 0;
  if (library.mig_mode(parent.own, &mode, &pending_mode) != Status::success ||
      mode != kMigEnabled || library.mig_slots(parent.own, &slots) != Status::success) {
    return instances;
  }
  for (unsigned slot = 0; slot < std::min(slots, kMostSlots); ++slot) {
    Gpu instance = parent;
    if (library.mig_handle(parent.own, slot, &instance.own) != Status::success) continue;
    instance.device.mig_index = static_cast<int>(slot);
    instance.device.parent_uuid = parent.device.uuid;
    read_names(library, instance);
    library.gpu_instance_id(instance.own, &instance.gpu_instance);
    library.compute_instance_id(instance.own, &instance.compute_instance);
    instances.push_back(std::move(instance));
  }
  return instances;
}

}  // namespace

std::vector<Gpu> identify(Library& library, unsigned index) {
  Gpu gpu;
  gpu.device.index = static_cast<int>(index);
  Handle handle = nullptr;
  gpu.status = library.handle_by_index(index, &handle);
  if (gpu.status != Status::success) return {gpu};
  gpu.own = gpu.board = handle;
  read_names(library, gpu);
  if (PciInfo pci{}; library.pci_info(handle, &pci) == Status::success) {
    gpu.device.pci_bus_id = valid_utf8({pci.bus_id, ::strnlen(pci.bus_id, sizeof pci.bus_id)});
  }
  if (unsigned mw = 0; library.default_power_limit(handle, &mw) == Status::success &&
                       to_stored(Metric::power_limit_w, mw / 1e3)) {
    gpu.device.default_power_limit_w = mw / 1e3;
  }
  std::vector<Gpu> instances = mig_instances(library, gpu);
  if (instances.empty()) instances.push_back(std::move(gpu));
  return instances;
}

}  // namespace gputape::sources::nvml
