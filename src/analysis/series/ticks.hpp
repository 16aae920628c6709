#pragma once

// The GPUs' readings side by side, for layouts that have one time column for all of them.

#include "analysis/series/rows.hpp"

namespace gputape::analysis {

struct TickRow {
  Millis time_ms = 0;                         // of its first reading
  std::vector<std::optional<Stored>> values;  // metric after metric, and within each by GPU
};

// Positions in `tapes.gpus()`: whole GPUs by host and index, then MIG instances.
std::vector<size_t> gpus_in_tick_order(const TapeSet& tapes);

// In time order. A metric that is read less often than the ticks come holds until it is overdue.
void for_each_tick(TapeSet& tapes, TimeRange range, std::span<const Metric> metrics,
                   const std::function<void(const TickRow&)>& take,
                   const OnProgress& on_progress = {});

// Each appearance of a GPU, to that GPU's place in `order`.
std::map<const DeviceInfo*, size_t> places_of(const TapeSet& tapes,
                                              const std::vector<size_t>& order);

}  // namespace gputape::analysis
