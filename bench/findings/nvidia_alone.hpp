#pragma once

#include "sources/nvidia/backend.hpp"

namespace gputape::scenarios {

// Only NVIDIA's simulated driver follows the virtual clock.
inline std::vector<std::unique_ptr<sources::Backend>> nvidia_alone() {
  std::vector<std::unique_ptr<sources::Backend>> backends;
  backends.push_back(sources::nvml::make_backend());
  return backends;
}

}  // namespace gputape::scenarios
