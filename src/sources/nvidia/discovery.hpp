#pragma once

#include "sources/nvidia/library.hpp"

namespace gputape::sources::nvml {

// A whole GPU or a MIG instance, and the handles that it is asked through.
struct Gpu {
  DeviceInfo device;
  Handle own = nullptr;    // null if the driver would not give one
  Handle board = nullptr;  // power, clocks and temperature belong to a MIG instance's parent
  Status status = Status::success;
  unsigned gpu_instance = kNoInstance;
  unsigned compute_instance = kNoInstance;
};

// The GPU at an NVML index, or its instances if it is split by MIG.
std::vector<Gpu> identify(Library& library, unsigned index);

}  // namespace gputape::sources::nvml
