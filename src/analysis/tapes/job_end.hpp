#pragma once

// How each job of a run ended, in the light of the others.

#include "analysis/tapes/runs.hpp"

namespace gputape::analysis {

// Clocks may disagree by this much, and not be moved.
inline constexpr Millis kClockBlurMs = 2000;

enum class JobEnd : std::uint8_t {
  succeeded,  // also of a tape with no job
  unfinished,
  restarted,  // however it ended, another took its place
  unknown,    // its tape was finished, but nobody was left to tell how it ended
  lost,       // unknown, and the rest of its run failed or went on without it
  stopped,    // by a signal that asks a job to end
  failed,
};

constexpr bool is_failure(JobEnd job_end) { return job_end >= JobEnd::lost; }
constexpr bool is_exit_unknown(JobEnd job_end) {
  return job_end == JobEnd::unknown || job_end == JobEnd::lost;
}

struct PlacedTape {
  const tape::TapeFacts& facts;
  TimeRange span;  // on the time line of them all
  bool is_nested = false;
};

// By tape.
std::vector<JobEnd> job_ends_of(const std::vector<PlacedTape>& tapes, const std::vector<Run>& runs);

}  // namespace gputape::analysis
