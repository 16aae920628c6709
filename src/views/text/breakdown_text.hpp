#pragma once

#include "analysis/summary/summary.hpp"
#include "views/text/terminal.hpp"

namespace gputape::views {

struct PhaseShare {
  std::string_view name;
  std::string_view title;
  int pct = 0;
};

// They add up to 100. Empty if nearly all of the time is unknown.
std::vector<PhaseShare> phase_shares(const analysis::Summary& summary);

// What was wasted, and what it cost.
Facts spending_facts(const analysis::Summary& summary);

// The headlines that say where the time went, and what it cost.
std::string breakdown_text(const analysis::Summary& summary, const TextStyle& style);

}  // namespace gputape::views
