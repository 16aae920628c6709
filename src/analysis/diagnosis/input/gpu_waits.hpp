#pragma once

// Tells a host's waits for its GPU from its own work. Any call that has no frames can be either.

#include <span>

#include "analysis/stacks/host_time.hpp"
#include "analysis/stacks/sites.hpp"

namespace gputape::analysis {

// The shares of time in which a process's GPU read as busy, spinning included.
struct BusyShares {
  std::optional<double> in_steps;
  std::optional<double> in_pauses;
};

// For the samples of one process, whose activities are still their sites'.
void mark_gpu_waits(std::span<HostSample> samples, const StackTable& table, const BusyShares& busy);

}  // namespace gputape::analysis
