#pragma once

#include "analysis/summary.hpp"
#include "views/terminal.hpp"

namespace gputape {

// Each is empty, or begins with an empty line.
std::string findings_text(const Summary& summary, const TextStyle& style);
std::string post_mortem_text(const Summary& summary, const TextStyle& style);

}  // namespace gputape
