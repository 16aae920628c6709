#pragma once

// One look at the GPUs: the last readings of a summary, and who is on each GPU.

#include "analysis/summary/summary.hpp"
#include "views/terminal.hpp"

namespace gputape {

using ProcessesBySource = std::map<SourceId, std::vector<GpuProcess>>;

std::string status_text(const Summary& summary, const ProcessesBySource& processes,
                        const TextStyle& style);
std::string status_json(const Summary& summary, const ProcessesBySource& processes);
std::string status_csv(const Summary& summary);

}  // namespace gputape
