#pragma once

#include "analysis/diagnosis/timeline/timeline.hpp"

namespace gputape::analysis {

// Sensors that are read at different moments disagree by less.
inline constexpr double kLeastSpin = 0.15;

// Takes that share of each bucket's time off its work.
template <class Share>
void take_off_work(GpuTimeline& gpu, Share share_in) {
  for (size_t i = 0; i < gpu.work.size(); ++i) {
    const auto bucket = gpu.work[i];
    const TimeRange when = gpu.work.range_of(i);
    if (!bucket || bucket->mean <= 0 || when.length_ms() == 0) continue;
    gpu.work.scale(i, std::max(0.0, 1 - 100 * share_in(when) / bucket->mean));
  }
}

inline double share_within(const Periods& periods, TimeRange when) {
  return to_seconds(length_within(periods, when)) / to_seconds(when.length_ms());
}

}  // namespace gputape::analysis
