#pragma once

#include "analysis/diagnosis/timeline.hpp"

namespace gputape {

// Where the driver's reasons were not read, marks a GPU as throttled while its power sits on a
// ceiling and its clock is far below its highest. Returns whether throttling can be told at all.
bool infer_power_cap(GpuTimeline& gpu, const Timeline& timeline);

}  // namespace gputape
