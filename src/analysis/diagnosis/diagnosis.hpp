#pragma once

#include "analysis/summary.hpp"

namespace gputape {

// Gives a summary of a range its verdict, and an event for each frozen sensor.
void diagnose(TapeSet& tapes, const Activity& activity, Summary& summary);

// Those findings that cannot wait for the job's end. Cheaper than a summary.
std::vector<Finding> urgent_findings(TapeSet& tapes, TimeRange range);

}  // namespace gputape
