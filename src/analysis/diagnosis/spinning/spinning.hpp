#pragma once

// A GPU that waits in a collective reads as fully busy. docs/reference/findings.md has the signs.

#include "analysis/diagnosis/timeline/team.hpp"
#include "analysis/marks/lockstep.hpp"

namespace gputape::analysis {

// How far one GPU's spinning can be told from its work.
struct SpinDoubt {
  bool can_tell = false;  // it has a sensor that shows effort, or a peer gave it away
  double doubtful_s = 0;  // at full utilization, and taken for work without evidence
};

// Sets each GPU's `work` and `spins`.
std::vector<SpinDoubt> find_spinning(Timeline& timeline, const Team& team,
                                     const std::vector<JointStep>& steps);

// For evidence that comes later.
void note_spin(GpuTimeline& gpu, TimeRange when);

// When it spun for a good part of the time.
Periods times_spinning(const GpuTimeline& gpu);

}  // namespace gputape::analysis
