#pragma once

#include <functional>

#include "analysis/tapes/tape_set.hpp"

namespace gputape::analysis {

// The readings that were taken of one GPU in one tick.
struct Row {
  Millis time_ms = 0;  // of the first of them, on the set's time line
  const std::string* host = nullptr;
  const DeviceInfo* device = nullptr;
  bool is_simulated = false;
  PerMetric<std::optional<Stored>> values;
  PerMetric<Millis> intervals_ms;  // at which each of those values was meant to be read
};

// Hears now and then what share of a long reading is done, and may throw to end it.
using OnProgress = std::function<void(double)>;

// Every reading, tape after tape, and in time order within each. `job_memory_mib` is by the GPU's
// method.
void for_each_row(TapeSet& tapes, TimeRange range, const std::function<void(const Row&)>& take,
                  const OnProgress& on_progress = {});

}  // namespace gputape::analysis
