#pragma once

#include "analysis/diagnosis/timeline/timeline.hpp"

namespace gputape::analysis {

// A pause of this length is more than a wait between bursts.
inline constexpr Millis kLongIdleMs = 5000;

// Pauses of like length that come at a steady pace.
struct Stalls {
  Periods pauses;
  Millis each_ms = 0;  // this and the next are medians
  Millis period_ms = 0;
  std::optional<double> written_mib;  // in each

  bool are_saves() const { return written_mib >= 5; }
};

// Those of the longest kind, if there are several kinds.
std::optional<Stalls> stalls_among(const Timeline& timeline, const GpuTimeline& gpu,
                                   const Periods& pauses);

}  // namespace gputape::analysis
