#pragma once

// Which processes were on which GPUs.

#include "analysis/tapes/tape_set.hpp"

namespace gputape::analysis {

// For each GPU of a set, its processes by PID, each at its largest. One is in the job if any tape
// of its host says so. Nothing for a GPU whose lists do not tell the job from others.
using Holders = std::vector<std::optional<std::map<std::uint32_t, GpuProcess>>>;

Holders holders_in(TapeSet& tapes, TimeRange when);

// The one GPU on which that process held by far the most.
std::optional<size_t> main_gpu_of(const Holders& holders, const TapeSet& tapes,
                                  const std::string& host, std::uint32_t pid);

}  // namespace gputape::analysis
