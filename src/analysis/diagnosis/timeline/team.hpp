#pragma once

// Which GPUs work for one job. A tape of a job says so; of a log it must be inferred.

#include "analysis/diagnosis/timeline/timeline.hpp"

namespace gputape::analysis {

struct Team {
  std::vector<size_t> gpus;  // positions, ascending
  // False of a machine's history, whose idle time need be no job's fault.
  bool is_one_job = true;

  bool has(size_t gpu) const { return std::binary_search(gpus.begin(), gpus.end(), gpu); }
};

Team team_of(const Timeline& timeline, bool is_imported);

// When something held its memory; all of the time, if that was not read.
Periods tenures_of(const GpuTimeline& gpu);

// Readings this far apart show what a machine is used for, and nothing of a job's course.
bool is_sparse(const GpuTimeline& gpu);

}  // namespace gputape::analysis
