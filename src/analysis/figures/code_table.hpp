#pragma once

// The summary's entries that come from Python stacks.

#include "analysis/figures/field.hpp"
#include "analysis/summary/summary.hpp"

namespace gputape::analysis {

Field location_field(const std::optional<Frame>& location);
Field stacks_field(const std::vector<StackGroup>& groups);
Fields code_fields(const Summary& summary);

}  // namespace gputape::analysis
