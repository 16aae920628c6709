#pragma once

#include "analysis/gates/limits.hpp"
#include "analysis/summary/summary.hpp"
#include "views/text/terminal.hpp"

namespace gputape::views {

std::string rulings_text(const analysis::Summary& summary,
                         const std::vector<analysis::Ruling>& rulings, const TextStyle& style);
std::string rulings_json(const analysis::Summary& summary,
                         const std::vector<analysis::Ruling>& rulings);

}  // namespace gputape::views
