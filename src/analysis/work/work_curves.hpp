#pragma once

#include "analysis/series/buckets.hpp"
#include "analysis/tapes/tape_set.hpp"

namespace gputape::analysis {

// What was counted and spent in each of some aligned buckets.
struct WorkCurves {
  // Nothing where a series was not being read.
  using Amounts = std::vector<std::optional<double>>;

  struct Count {
    std::string name;
    Amounts amounts;
  };

  Millis begins_ms = 0;
  Millis step_ms = 1;
  std::vector<Count> counts;
  Amounts energy_j;    // of the job's GPUs, whoever else used them
  Amounts seconds;     // of each bucket, in which a job ran
  Amounts request_s;   // requests in flight, times the time
  Amounts answered_s;  // the time for which those are known

  bool empty() const { return counts.empty(); }

  // Of the buckets from `first` up to `end`.
  std::optional<double> per_s(const Amounts& amounts, size_t first, size_t end) const;
  std::optional<double> energy_j_each(const Amounts& amounts, size_t first, size_t end) const;
  std::optional<double> requests(size_t first, size_t end) const;
};

// `range` is in Unix time. A count is spread over the time since the one before, in which its work
// was done. It is empty if nothing was counted.
WorkCurves read_work_curves(TapeSet& tapes, TimeRange range, Millis step_ms,
                            std::optional<size_t> only_tape = std::nullopt);

}  // namespace gputape::analysis
