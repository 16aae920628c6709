#pragma once

#include "analysis/diagnosis/input/input.hpp"
#include "analysis/stacks/host_time.hpp"

namespace gputape::analysis {

HostTime host_time_of(const DiagnosisInput& run);

// Null if that time is in none of them.
const TimeRange* period_at(const Periods& periods, Millis time_ms);

// The stretches of a second or more in which it did no work at all.
Periods wholly_idle_periods(const DiagnosisInput& run, const GpuTimeline& gpu);

// The GPUs' idle time in the work, outside those stretches.
double idle_gpu_s_in_steps(const DiagnosisInput& run);

}  // namespace gputape::analysis
