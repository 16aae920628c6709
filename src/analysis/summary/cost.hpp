#pragma once

#include "analysis/summary/summary.hpp"

namespace gputape::analysis {

// Nothing if no rate is given, or there is no GPU to pay for.
std::optional<Cost> cost_of(const Summary& summary, const Rates& rates);

}  // namespace gputape::analysis
