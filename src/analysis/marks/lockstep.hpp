#pragma once

// The steps of ranks that wait for each other, side by side.

#include "analysis/marks/mark_summary.hpp"

namespace gputape::analysis {

// One step of all ranks.
struct JointStep {
  // The rank that took longest over a part of it.
  struct Part {
    const RankSteps* last = nullptr;
    double longest_ms = 0;
    double middle_ms = 0;
    double mean_ms = 0;
  };

  Part wait;
  Part step;
  TimeRange longest_wait;
  double length_ms = 0;
  bool is_even = true;  // else a rank's delay holds up the others only in their next step
};

// A sample of the steps. Empty unless several ranks make them, and keep in step.
std::vector<JointStep> joint_steps(const MarkSummary& marks);

}  // namespace gputape::analysis
