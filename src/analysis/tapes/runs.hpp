#pragma once

// Which tapes belong together. docs/reference/clusters.md has the rules.

#include "model/launch/placement.hpp"
#include "tape/reader.hpp"

namespace gputape::analysis {

struct Run {
  std::vector<size_t> tapes;  // ascending
  std::string job_id;         // empty if it has none
  std::string slurm_job;      // of which it is a step
  bool has_job = true;        // tapes without one are all one history
};

// The one that ended last comes last.
std::vector<Run> runs_among(const std::vector<tape::TapeReader>& tapes);

// Empty unless all that have a job are steps of one Slurm job.
std::string common_slurm_job(const std::vector<Run>& runs);

// For each tape, the others that recorded all of its job, as part of theirs, for some of its time.
std::vector<std::vector<size_t>> outer_tapes_among(const std::vector<tape::TapeReader>& tapes);

// By its own host's clock.
inline TimeRange unix_span(const tape::TapeFacts& tape) {
  return TimeRange{0, tape.length_ms}.shifted(tape.header.started_unix_ms);
}

}  // namespace gputape::analysis
