#pragma once

// The samples from which the page builds a flame graph of whatever time is in view.

#include "analysis/summary/summary.hpp"

namespace gputape::views {

// Each is "null" without stacks, and else of a size that does not depend on the run's length.
std::string flame_json(const analysis::Summary& summary);

// Of a range in Unix time, in the detail that the tapes have of it. `tapes` may be null.
std::string flame_json(analysis::TapeSet* tapes, TimeRange range);

}  // namespace gputape::views
