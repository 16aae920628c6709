#pragma once

#include "analysis/summary.hpp"

namespace gputape {

// What a launcher started, and no tape stands for.
Missing missing_tapes(const TapeSet& tapes);

// Fills in `run`, and all of `nodes` but their totals. The summary's GPUs must be measured.
void describe_cluster(const TapeSet& tapes, const Activity& activity, Summary& summary);

}  // namespace gputape
