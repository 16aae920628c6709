#pragma once

#include "analysis/diagnosis/timeline/timeline.hpp"

namespace gputape::analysis {

// Where the driver's reasons were not read, marks a GPU as throttled while its clock is far below
// its highest, and its power sits on a ceiling or it is hot. Returns whether throttling can be told
// at all.
bool infer_throttling(GpuTimeline& gpu, const Timeline& timeline);

}  // namespace gputape::analysis
