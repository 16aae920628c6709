#pragma once

#include "analysis/summary/summary.hpp"
#include "views/text/terminal.hpp"

namespace gputape::views {

std::string comparison_text(const analysis::Summary& a, const analysis::Summary& b,
                            const TextStyle& style);
std::string comparison_json(const analysis::Summary& a, const analysis::Summary& b);

}  // namespace gputape::views
