#pragma once

#include <span>

#include "model/facts.hpp"

namespace gputape {

struct Selectable {
  Device device;
  std::string legacy_mig_name;  // "MIG-GPU-<uuid>/<gi>/<ci>"
};

struct SelectionRequest {
  std::optional<std::string> gpus;             // --gpus
  std::optional<std::string> visible_devices;  // CUDA_VISIBLE_DEVICES
  bool pci_bus_order = false;                  // CUDA_DEVICE_ORDER=PCI_BUS_ID
};

struct Selection {
  std::vector<size_t> recorded;  // positions among the devices, in the order to show them
  std::vector<std::optional<int>> cuda_index;  // for each device
  std::vector<std::string> warnings;
};

// `devices` are in NVML's order, with MIG instances in place of their parent.
Selection select_devices(std::span<const Selectable> devices, const SelectionRequest& request);

// Whether `list` has the form of a --gpus value, whatever GPUs there are.
bool is_gpu_list(std::string_view list);

}  // namespace gputape
