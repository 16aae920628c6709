#pragma once

// To the recorder of one rank, the job's other ranks on its GPU look like anyone else.

#include "analysis/series/series.hpp"

namespace gputape::analysis {

// What one of a job's tapes saw on a GPU.
struct GpuOccupancy {
  const std::vector<ProcessList>* lists = nullptr;  // in its own time
  Millis offset_ms = 0;
  const Series* others = nullptr;  // with its changes; null if an outer tape has the count
};

// Whether, within the scope, a process computed there that is on none of these tapes.
bool has_other_processes(const std::vector<GpuOccupancy>& tapes, const Scope& scope);

}  // namespace gputape::analysis
