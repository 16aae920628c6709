#pragma once

#include "analysis/marks/mark_summary.hpp"

namespace gputape::analysis {

// The rank that holds up the others most. It goes by lengths of time on each rank's own clock.
struct Straggler {
  const RankSteps* rank = nullptr;
  bool is_data = false;  // it waits for data; else its steps are long
  double own_ms = 0;
  double others_ms = 0;  // of the middle one
  double share = 0;      // the difference, as a part of a whole step
  size_t rank_count = 0;
};

// A laggard by less than this share is within the usual spread.
inline constexpr double kStragglingShare = 0.1;

// Nothing unless several processes step side by side.
std::optional<Straggler> straggler_of(const MarkSummary& marks);

}  // namespace gputape::analysis
