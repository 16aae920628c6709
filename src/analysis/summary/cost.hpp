#pragma once

#include "analysis/summary/summary.hpp"

namespace gputape::analysis {

// A rate that is not given is the one on the tapes. Nothing if there is no rate, or no GPU to pay
// for.
std::optional<Cost> cost_of(const Summary& summary, Rates rates);

}  // namespace gputape::analysis
