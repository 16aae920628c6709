#pragma once

#include "analysis/curve.hpp"
#include "analysis/tape_set.hpp"

namespace gputape {

// How long steps, and the waits before them, took over time: in microseconds, of all ranks.
struct StepCurves {
  Curve steps;
  Curve waits;
};

// `range` is in Unix time.
StepCurves read_step_curves(TapeSet& tapes, TimeRange range, Millis step_ms);

}  // namespace gputape
