#pragma once

#include "analysis/summary.hpp"
#include "views/terminal.hpp"

namespace gputape {

// The tables of steps and spans; empty if the job marked none.
std::string activity_text(const Summary& summary, const TextStyle& style);

}  // namespace gputape
