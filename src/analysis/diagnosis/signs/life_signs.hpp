#pragma once

// When a job's GPUs and its processes' counters show that it got anywhere. These are stricter than
// the signs that go with marks, as nothing else tells a slow job with no marks from a stuck one.

#include "analysis/diagnosis/input/input.hpp"

namespace gputape::analysis {

// When any of the job's GPUs did any work, or was not read. `timeline` may be finer than the
// case's.
Periods gpu_life_of(const DiagnosisInput& run, const Timeline& timeline);

// The cores that a job used, or would have on a machine with some to spare. Nothing if unknown.
std::optional<double> cores_wanted(const JobTimeline& job, TimeRange when);

// It read, wrote or took in data, even slowly.
bool moves_any_data(const JobTimeline& job, TimeRange when);

}  // namespace gputape::analysis
