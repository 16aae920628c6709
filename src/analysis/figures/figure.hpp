#pragma once

#include "analysis/summary/summary.hpp"
#include "model/figure.hpp"

namespace gputape::analysis {

// By its name in the summary's JSON, in which "total" and "metrics" may be left out; or "findings",
// the number of those of trouble. This is the one place that says how far a figure can be trusted.
// Throws UsageError if no summary has that name.
Figure figure_of(const Summary& summary, std::string_view name);

// These throw likewise.
bool is_more_better(std::string_view name);
std::string_view unit_of(std::string_view name);

}  // namespace gputape::analysis
