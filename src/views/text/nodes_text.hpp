#pragma once

#include "analysis/summary/summary.hpp"
#include "views/text/terminal.hpp"

namespace gputape::views {

// "no tape of rank 2"
std::string missing_tapes_text(const analysis::Missing& missing);

// For the headline: the slowest rank, and what is missing, cut off or ended unseen.
Facts run_facts(const analysis::Summary& summary);

// A row for each node, or of more than `most`, for half as many that stand out.
Table node_table(const analysis::Summary& summary, size_t most);

// Tapes are in the order of their starts, which is chance; these are by node and then by index.
std::vector<const analysis::GpuSummary*> gpus_by_node(const analysis::Summary& summary);

// Empty if the job used all.
std::string unused_gpus_text(const analysis::Summary& summary);

// Which hosts' times were moved, and whether only some nodes were examined.
std::vector<std::string> node_caveats(const analysis::Summary& summary);

}  // namespace gputape::views
