#pragma once

// The table of the lines of code that kept the GPUs waiting.

#include "analysis/summary/summary.hpp"
#include "views/text/terminal.hpp"

namespace gputape::views {

std::string code_title(const analysis::Summary& summary);

// It has no rows unless a finding is about waiting, so that a healthy job is accused of nothing.
Table code_table(const analysis::Summary& summary);

std::string code_text(const analysis::Summary& summary, const TextStyle& style);

}  // namespace gputape::views
