#pragma once

// The lines of the user's code whose time differs between two runs.

#include "analysis/summary/summary.hpp"

namespace gputape::analysis {

struct LineTime {
  std::optional<Frame> frame;  // nothing if no sample found it
  double host_s = 0;           // for one rank, without its waits for the GPU
};

struct LineChange {
  LineTime a;
  LineTime b;
  double noise_s = 0;  // the largest difference in host time that sampling explains

  const Frame& frame() const { return b.frame ? *b.frame : *a.frame; }
  double change_s() const { return b.host_s - a.host_s; }
};

struct CodeChanges {
  std::vector<LineChange> lines;  // the largest change first
  // Whether B's time in the work was scaled to A's number of steps.
  bool is_scaled = false;
};

// Nothing unless both runs have enough stacks.
std::optional<CodeChanges> code_changes(const Summary& a, const Summary& b);

}  // namespace gputape::analysis
