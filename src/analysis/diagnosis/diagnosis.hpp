#pragma once

#include "analysis/survey.hpp"

namespace gputape {

// Gives a summary of a range its verdict, and an event for each frozen sensor.
// With a survey, only its tapes are read.
void diagnose(TapeSet& all, Survey* survey, const Activity& activity, Summary& summary);

// Those findings that cannot wait for the job's end. Cheaper than a summary.
std::vector<Finding> urgent_findings(TapeSet& tapes, TimeRange range);

}  // namespace gputape
