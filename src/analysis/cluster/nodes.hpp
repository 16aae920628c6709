#pragma once

#include "analysis/summary/summary.hpp"

namespace gputape::analysis {

// The rank of the one tape that used it, unless that tape holds other ranks too.
std::optional<int> rank_on(const TapeSet& tapes, const MarkSummary& marks, const SetGpu& gpu);

// What a launcher started, and no tape stands for.
Missing missing_tapes(const TapeSet& tapes);

// Fills in `run`, and all of `nodes` but their totals. The summary's GPUs must be measured.
void describe_cluster(const TapeSet& tapes, const MarkSummary& marks, Summary& summary);

}  // namespace gputape::analysis
