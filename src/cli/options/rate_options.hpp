#pragma once

#include "analysis/summary/summary.hpp"
#include "cli/options/options.hpp"

namespace gputape::cli {

// --price and --carbon
void add_rate_options(Options& options, analysis::Rates& rates);

}  // namespace gputape::cli
