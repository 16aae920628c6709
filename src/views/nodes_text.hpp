#pragma once

#include "analysis/summary.hpp"
#include "views/terminal.hpp"

namespace gputape {

// For the headline: the slowest rank, and what is missing or cut off.
Facts run_facts(const Summary& summary);

// A row for each node, or of more than `most`, for half as many that stand out.
Table node_table(const Summary& summary, size_t most);

// Which hosts' times were moved, and whether only some nodes were examined.
std::vector<std::string> node_caveats(const Summary& summary);

}  // namespace gputape
