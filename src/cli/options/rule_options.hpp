#pragma once

#include "cli/options/options.hpp"
#include "model/work.hpp"

namespace gputape::cli {

// --workload and --ignore. Parsing throws UsageError for a word that they do not know.
void add_rule_options(Options& options, RuleOptions& target);

}  // namespace gputape::cli
