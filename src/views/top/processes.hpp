#pragma once

#include "analysis/series/history.hpp"
#include "views/text/terminal.hpp"
#include "views/top/state.hpp"

namespace gputape::views {

struct TopProcess {
  size_t position = 0;  // of its GPU
  const analysis::GpuHistory* gpu = nullptr;
  const analysis::ProcessUse* use = nullptr;

  ProcessKey key() const { return {gpu->identity, use->process.pid}; }
};

// Those on the GPUs that answer.
std::vector<TopProcess> present_processes(const analysis::History& history, Millis now_ms);

// The same, filtered and sorted as the state says.
std::vector<TopProcess> listed_processes(const analysis::History& history, const TopState& state);

// A title, a header and a line for each, in at most `rows` lines.
std::vector<std::string> process_lines(const std::vector<TopProcess>& processes, TopState& state,
                                       size_t rows, const TextStyle& style);

}  // namespace gputape::views
