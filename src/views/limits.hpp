#pragma once

#include "analysis/gates/limits.hpp"
#include "analysis/summary/summary.hpp"
#include "views/terminal.hpp"

namespace gputape {

std::string rulings_text(const Summary& summary, const std::vector<Ruling>& rulings,
                         const TextStyle& style);
std::string rulings_json(const Summary& summary, const std::vector<Ruling>& rulings);

}  // namespace gputape
