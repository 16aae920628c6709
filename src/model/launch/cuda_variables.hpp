#pragma once

#include "model/facts.hpp"

namespace gputape::inline model {

inline constexpr const char* kVisibleDevicesVariable = "CUDA_VISIBLE_DEVICES";
inline constexpr const char* kDeviceOrderVariable = "CUDA_DEVICE_ORDER";
// ROCm applies the first, and then the second or else CUDA's.
inline constexpr const char* kRocrDevicesVariable = "ROCR_VISIBLE_DEVICES";
inline constexpr const char* kHipDevicesVariable = "HIP_VISIBLE_DEVICES";

// The variables that choose a process's GPUs, as CUDA reads them.
struct CudaVariables {
  struct Entry {
    std::string text;
    std::optional<size_t> ordinal;  // nothing for a UUID
  };

  explicit CudaVariables(const Environment& environment);

  // Those of CUDA_VISIBLE_DEVICES, up to where CUDA stops reading. Nothing if it is not set.
  std::optional<std::vector<Entry>> visible;
  std::string mistake;  // the entry at which it stops, unless that is meant to say "no more"
  bool is_by_uuid = false;
  bool is_in_bus_order = false;
};

// Whether it begins as a UUID of a GPU or a MIG instance does.
bool is_uuid(std::string_view text);

// How the UUID of a device ends, for the one that PyTorch gives. HIP's spells out the id's digits.
std::string driver_uuid_of(std::string_view uuid);

// Whether any variable is set that chooses among that vendor's GPUs.
bool chooses_gpus(const Environment& environment, std::string_view vendor);

}  // namespace gputape::inline model
