#pragma once

// The rows of the table that are about what a job gets done.

#include "analysis/figures/field.hpp"
#include "analysis/summary/summary.hpp"

namespace gputape::analysis {

Field counts_field(const std::vector<CountSummary>& counts);
Field serving_field(const Verdict& verdict);

}  // namespace gputape::analysis
