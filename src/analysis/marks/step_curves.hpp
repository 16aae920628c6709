#pragma once

#include "analysis/series/buckets.hpp"
#include "analysis/tapes/tape_set.hpp"

namespace gputape::analysis {

// How long steps, and the waits before them, took over time: in microseconds, of all ranks.
struct StepCurves {
  Buckets steps;
  Buckets waits;
};

// `range` is in Unix time.
StepCurves read_step_curves(TapeSet& tapes, TimeRange range, Millis step_ms);

}  // namespace gputape::analysis
