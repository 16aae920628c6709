#pragma once

#include "analysis/series/history.hpp"
#include "views/text/terminal.hpp"
#include "views/top/state.hpp"

namespace gputape::views {

// What is wrong now, the gravest first, in at most that many rows.
std::vector<std::string> warning_lines(const analysis::History& history, const TopState& state,
                                       size_t rows, const TextStyle& style);

}  // namespace gputape::views
