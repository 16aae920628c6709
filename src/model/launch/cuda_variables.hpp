#pragma once

#include "model/facts.hpp"

namespace gputape::inline model {

inline constexpr const char* kVisibleDevicesVariable = "CUDA_VISIBLE_DEVICES";
inline constexpr const char* kDeviceOrderVariable = "CUDA_DEVICE_ORDER";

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

}  // namespace gputape::inline model
