#pragma once

#include "analysis/cluster/node_sample.hpp"

namespace gputape::analysis {

// Gives a summary of a range its verdict, and an event for each frozen sensor.
// With a survey, only its tapes are read.
void diagnose(TapeSet& all, NodeSample* sampled, const MarkSummary& marks, Summary& summary);

// Those findings that cannot wait for the job's end. Cheaper than a summary.
std::vector<Finding> urgent_findings(TapeSet& tapes, TimeRange range);

}  // namespace gputape::analysis
