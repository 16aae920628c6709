#pragma once

#include "sources/backend.hpp"

namespace gputape::sources::amd {

// Reads the files of the kernel's amdgpu driver, and loads no library.
std::unique_ptr<Backend> make_backend();

// KFD lists only ROCm's processes, and by the host's PIDs.
PidRules pid_rules(bool is_simulated);

}  // namespace gputape::sources::amd
