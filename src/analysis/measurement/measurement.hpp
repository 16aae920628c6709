#pragma once

#include "analysis/series/series.hpp"
#include "analysis/summary/summary.hpp"

namespace gputape::analysis {

struct Measured {
  std::vector<JobSummary> jobs;
  std::vector<GpuSummary> gpus;
  TotalSummary total;
  std::vector<NodeSummary> nodes;  // with only their totals
};

// The figures of each scope, from few passes over the tapes. Curves are of the scope's whole range.
std::vector<Measured> measure(TapeSet& tapes, const std::vector<Scope>& scopes,
                              size_t curve_buckets = 0);

}  // namespace gputape::analysis
