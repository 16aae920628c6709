#pragma once

#include "analysis/summary/summary.hpp"
#include "views/text/terminal.hpp"

namespace gputape::views {

// Of two runs or more, each against the first. They are called by letters.
inline constexpr size_t kMostCompared = 26;
std::string comparison_text(std::span<const analysis::Summary> runs, const TextStyle& style);
std::string comparison_json(std::span<const analysis::Summary> runs);

}  // namespace gputape::views
