#pragma once

#include "analysis/diagnosis/timeline/stalls.hpp"
#include "analysis/summary/verdict.hpp"

namespace gputape::analysis {

// So few pauses are no pattern.
inline constexpr int kMostOneOffs = 2;

// What a GPU's readings cannot tell of its pauses.
struct PhaseClues {
  bool has_job = false;
  bool has_start = false;  // the range takes in the recording's
  bool has_end = false;
  Periods data_waits;  // the long ones
  std::int64_t steps = 0;
  std::optional<TimeRange> hang;
};

// How one GPU's time divides.
struct Phases {
  TimeRange startup{0, -1};
  TimeRange work{0, -1};  // from the end of start-up to the tail; empty if it never worked
  TimeRange tail{0, -1};
  Periods held;          // by a job; a log does not say so, but its memory may
  Periods pauses;        // in the work, idle or spinning, of a second or more
  Periods other_pauses;  // those of them that are no marked waits for data
  Periods idle;
  Periods active;  // `work` less `idle`
  std::optional<Stalls> stalls;

  ByPhase time_s;
  ByPhase energy_j;  // as the timeline has it, which is near the summary's
  Spinning spinning;

  double busy_s() const { return time_s[Phase::working] + time_s[Phase::throttled]; }
  double active_s() const { return busy_s() + time_s[Phase::waiting]; }
  double waiting_share() const { return time_s[Phase::waiting] / active_s(); }
};

Phases phases_of(const Timeline& timeline, const GpuTimeline& gpu, const PhaseClues& clues);

// Fills in `time_s`, `energy_j` and `spinning`.
void apportion(const GpuTimeline& gpu, Phases& phases);

// The share of that time in which power or heat held the clocks down.
double throttled_share(const GpuTimeline& gpu, TimeRange when);

}  // namespace gputape::analysis
