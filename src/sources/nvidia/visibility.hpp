#pragma once

// Which GPUs CUDA shows a process, and under which numbers.

#include "model/launch/cuda_variables.hpp"
#include "sources/backend.hpp"

namespace gputape::sources::nvml {

// `devices` are in NVML's order, with MIG instances in place of their parent.
Visibility cuda_visibility(std::span<const FoundDevice> devices, const CudaVariables& variables);

// These two are for a process that knows only the GPUs that are recorded, and may have changed its
// variables since that began. Both give positions among those.

// The ones that it can use, or all of them where that cannot be told.
std::vector<size_t> recorded_and_visible(std::span<const DeviceInfo> recorded,
                                         const CudaVariables& variables);

// Its "cuda:N". Nothing rather than a guess.
std::optional<size_t> recorded_as(size_t ordinal, std::span<const DeviceInfo> recorded,
                                  const CudaVariables& variables);

}  // namespace gputape::sources::nvml
