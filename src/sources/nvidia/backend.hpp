#pragma once

// NVIDIA's GPUs, through NVML.

#include "sources/backend.hpp"

namespace gputape::sources::nvml {

std::unique_ptr<Backend> make_backend();

PidRules pid_rules(std::string_view driver_version, bool in_container, bool on_wsl);

}  // namespace gputape::sources::nvml
