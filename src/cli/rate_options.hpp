#pragma once

#include "analysis/summary/summary.hpp"
#include "cli/options.hpp"

namespace gputape::cli {

// --price and --carbon
void add_rate_options(Options& options, Rates& rates);

}  // namespace gputape::cli
