#pragma once

#include <functional>

#include "analysis/tape_set.hpp"

namespace gputape {

// The readings that were taken of one GPU in one tick.
struct Row {
  Millis time_ms = 0;  // of the first of them, on the set's time line
  const std::string* host = nullptr;
  const Device* device = nullptr;
  bool is_simulated = false;
  PerMetric<std::optional<Stored>> values;
};

// Tape after tape, and in time order within each. `job_memory_mib` is by the GPU's method.
void for_each_row(TapeSet& tapes, TimeRange range, const std::function<void(const Row&)>& take);

// The last list of each GPU on a tape.
std::map<SourceId, std::vector<GpuProcess>> latest_processes(TapeReader& tape);

}  // namespace gputape
