#pragma once

#include "analysis/summary/summary.hpp"
#include "views/terminal.hpp"

namespace gputape {

// "no tape of rank 2"
std::string missing_tapes_text(const Missing& missing);

// For the headline: the slowest rank, and what is missing, cut off or ended unseen.
Facts run_facts(const Summary& summary);

// A row for each node, or of more than `most`, for half as many that stand out.
Table node_table(const Summary& summary, size_t most);

// Tapes are in the order of their starts, which is chance; these are by node and then by index.
std::vector<const GpuSummary*> gpus_by_node(const Summary& summary);

// Empty if the job used all.
std::string unused_gpus_text(const Summary& summary);

// Which hosts' times were moved, and whether only some nodes were examined.
std::vector<std::string> node_caveats(const Summary& summary);

}  // namespace gputape
