#pragma once

#include "analysis/summary/summary.hpp"

namespace gputape::analysis {

// One count on one tape.
struct CountSeries {
  size_t tape = 0;
  Metric metric{};
  std::string name;
};

// What nested recorders each have is listed once.
std::vector<CountSeries> count_series(const TapeSet& tapes);

// For each scope, the totals of the names that have one there, in the order of their first use.
std::vector<std::vector<CountSummary>> count_totals(TapeSet& tapes,
                                                    const std::vector<Scope>& scopes);

// Fills in the rate and the energy for each, from the same time as the total.
void add_rates(std::vector<CountSummary>& counts, double duration_s, const TotalSummary& spent);

}  // namespace gputape::analysis
