#pragma once

#include "sources/device.hpp"

namespace gputape::sources::amd {

// The ROCm processes that hold memory on a GPU, from KFD's `folder` of them. Their PIDs are the
// host's. Programs that draw or compute through Vulkan or OpenGL are not among them.
Listing list_processes(const std::string& folder, const std::string& gpu_id);

// Of a listing that is ok.
std::int64_t listed_mib(const Listing& listing);

}  // namespace gputape::sources::amd
