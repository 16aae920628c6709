#pragma once

#include "analysis/tapes/runs.hpp"

namespace gputape::analysis {

// An estimate of how far the clock of each of a run's hosts is ahead of the others'. Those that
// seem right are left out.
std::map<std::string, Millis> clock_offsets_ms(std::vector<tape::TapeReader>& tapes,
                                               const Run& run);

}  // namespace gputape::analysis
