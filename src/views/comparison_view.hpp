#pragma once

#include "analysis/summary/summary.hpp"
#include "views/terminal.hpp"

namespace gputape {

std::string comparison_text(const Summary& a, const Summary& b, const TextStyle& style);
std::string comparison_json(const Summary& a, const Summary& b);

}  // namespace gputape
