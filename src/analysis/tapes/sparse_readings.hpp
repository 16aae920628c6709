#pragma once

#include "analysis/tapes/tape_set.hpp"

namespace gputape::analysis {

// Whether its jobs were over before a second reading was due. The readings are then of the moments
// before and after them, and say nothing of the jobs.
bool fell_between_readings(const TapeSet& tapes, const SetGpu& gpu);

}  // namespace gputape::analysis
