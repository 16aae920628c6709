#pragma once

#include "recorder/sampling/sampler.hpp"

namespace gputape::recorder {

// What the newest readings say of the job's GPUs. It sets the pace of stacks, and enters no figure.
struct GpuUse {
  bool waits = false;               // one idles, is only partly busy or seems to spin
  std::vector<std::uint32_t> pids;  // the job's processes on them
};

// False also if its readings cannot tell.
bool seems_to_wait(const PerMetric<std::optional<double>>& latest);

// Needs the sampler's lock.
GpuUse gpu_use_of(Sampler& sampler);

}  // namespace gputape::recorder
