#pragma once

// What advice calls a vendor's tools.

#include <string_view>

#include "model/facts.hpp"

namespace gputape::analysis {

struct Toolkit {
  std::string_view platform;  // that a framework is built for
  std::string_view runtime;
  std::string_view choosing_variable;
  std::string_view serial_launches;  // the setting under which each kernel is waited for
  std::string_view allocator_variable;
  std::string_view profiler;
  std::string_view collectives;  // a clause on how to see them
  std::string_view power_command;
};

inline constexpr Toolkit kCuda{"CUDA",
                               "CUDA",
                               "CUDA_VISIBLE_DEVICES",
                               "CUDA_LAUNCH_BLOCKING=1",
                               "PYTORCH_CUDA_ALLOC_CONF",
                               "Nsight Systems",
                               "under NCCL, `ncclras` shows the collectives",
                               "nvidia-smi -q -d POWER"};

inline constexpr Toolkit kRocm{
    "ROCm",
    "HIP",
    "HIP_VISIBLE_DEVICES",
    "AMD_SERIALIZE_KERNEL=3",
    "PYTORCH_HIP_ALLOC_CONF",
    "rocprofv3",
    "under RCCL, a run with NCCL_DEBUG=INFO and NCCL_DEBUG_SUBSYS=COLL logs the collectives",
    "rocm-smi --showmaxpower"};

inline const Toolkit& toolkit_of(const DeviceInfo& device) {
  return device.vendor == kAmd ? kRocm : kCuda;
}

}  // namespace gputape::analysis
