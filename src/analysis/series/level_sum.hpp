#pragma once

#include "analysis/series/series.hpp"

namespace gputape::analysis {

// One tape's part of a sum. Its series must have kept its changes.
struct LevelPart {
  size_t tape = 0;
  const Series* series = nullptr;
  std::vector<size_t> included_by;  // the tapes whose parts, while they last, have it in them
};

// Feeds `sum` the simultaneous sum of levels, each of which counts from its first change to its
// last.
void sum_levels(const std::vector<LevelPart>& parts, Series& sum);

// The same for parts of one whole in percent, whose readings cover the time before them.
void sum_shares(const std::vector<LevelPart>& parts, Series& sum);

}  // namespace gputape::analysis
