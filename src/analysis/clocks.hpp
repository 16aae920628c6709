#pragma once

#include "analysis/runs.hpp"

namespace gputape {

// An estimate of how far the clock of each of a run's hosts is ahead of the others'. Those that
// seem right are left out.
std::map<std::string, Millis> clock_offsets_ms(std::vector<TapeReader>& tapes, const Run& run);

}  // namespace gputape
