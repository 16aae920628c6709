#pragma once

#include "analysis/summary.hpp"
#include "views/terminal.hpp"

namespace gputape {

// Lines for the headline: the slowest rank, and what is missing or cut off.
std::string run_lines(const Summary& summary, const TextStyle& style);

// A row for each node, or of many, for those that stand out. Empty for one node.
std::string node_table(const Summary& summary, const TextStyle& style);

// Which hosts' times were moved, and whether only some nodes were examined.
std::vector<std::string> node_caveats(const Summary& summary);

}  // namespace gputape
