#pragma once

#include "analysis/series/history.hpp"
#include "views/text/terminal.hpp"
#include "views/top/state.hpp"

namespace gputape::views {

// The metrics that a frame needs curves of.
std::vector<Metric> top_curves();

// For `TopState::page`.
std::vector<std::string> top_help();

// Exactly `rows` lines, none wider than the style's columns.
std::vector<std::string> top_frame(const analysis::History& history, TopState& state, size_t rows,
                                   const TextStyle& style);

}  // namespace gputape::views
