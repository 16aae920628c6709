#pragma once

#include "analysis/diagnosis/input/input.hpp"

namespace gputape::analysis {

// Where the case has only some nodes of a job, judges its hang again by the stacks of them all.
void reconsider_hang(DiagnosisInput& run, TapeSet& all);

}  // namespace gputape::analysis
