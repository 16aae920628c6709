#pragma once

// The sentences that a text summary leads with.

#include "analysis/summary/summary.hpp"

namespace gputape::views {

struct Outcome {
  std::string sentence;
  bool is_bad = false;
  bool is_in_doubt = false;  // nobody saw how it ended
};

// How it ended, after how long, and where.
Outcome outcome_of(const analysis::Summary& summary);

// Label and text: memory, utilization, energy and host, as far as they apply.
std::vector<std::pair<std::string, std::string>> headlines_of(const analysis::Summary& summary);

// A MIG instance has no utilization, but may have SM activity.
Metric activity_metric(const PerMetric<std::optional<analysis::Statistics>>& metrics);

}  // namespace gputape::views
