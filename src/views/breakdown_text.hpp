#pragma once

#include "analysis/summary.hpp"
#include "views/terminal.hpp"

namespace gputape {

// The headlines that say where the time went, and what it cost.
std::string breakdown_text(const Summary& summary, const TextStyle& style);

}  // namespace gputape
