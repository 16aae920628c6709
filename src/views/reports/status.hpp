#pragma once

// One look at the GPUs: the last readings of a summary, and who is on each GPU.

#include "analysis/series/process_history.hpp"
#include "analysis/summary/summary.hpp"
#include "views/text/terminal.hpp"

namespace gputape::views {

using analysis::ProcessesBySource;

std::string status_text(const analysis::Summary& summary, const ProcessesBySource& processes,
                        const TextStyle& style);
std::string status_json(const analysis::Summary& summary, const ProcessesBySource& processes);
std::string status_csv(const analysis::Summary& summary);

}  // namespace gputape::views
