#pragma once

#include "analysis/series/history.hpp"
#include "views/text/terminal.hpp"
#include "views/top/state.hpp"

namespace gputape::views {

struct Cards {
  std::vector<std::string> lines;
  size_t hidden = 0;  // GPUs that are out of sight
};

// Each GPU's gauges, with charts as tall as fit in that many rows. There are at least two rows.
Cards gpu_cards(const analysis::History& history, TopState& state, size_t rows,
                const TextStyle& style);

}  // namespace gputape::views
