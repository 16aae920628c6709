#pragma once

// The part of the table of figures that the diagnosis fills in.

#include "analysis/figures/field.hpp"
#include "analysis/summary/summary.hpp"

namespace gputape::analysis {

Fields verdict_fields(const Summary& summary);
Field findings_field(const std::vector<Finding>& findings);

}  // namespace gputape::analysis
