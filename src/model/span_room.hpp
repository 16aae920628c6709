#pragma once

#include "model/mark_tally.hpp"

namespace gputape::inline model {

// How much the spans of all names and processes may list between them.
struct SpanRoom {
  size_t parts = 0;  // of their marked time
  size_t instances = 16'384;

  // The most frequent names give way, so that rare ones stay exact. Counts and sums always do.
  void fit(const std::vector<MarkTally*>& tallies) const;
};

}  // namespace gputape::inline model
