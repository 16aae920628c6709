#pragma once

#include "analysis/summary/gpu_summary.hpp"

namespace gputape::analysis {

struct NodeSummary {
  std::string host;
  size_t gpu_count = 0;  // of those in its total
  TotalSummary total;
  std::vector<int> ranks;
  bool complete = true;
  bool has_failed = false;
  bool is_exit_unknown = false;
  bool is_examined = true;  // the verdict goes by its readings
  Millis clock_offset_ms = 0;
};

// What a launcher started, and no tape stands for.
struct Missing {
  size_t node_count = 0;
  std::vector<std::string> hosts;  // only Slurm names them
  std::vector<int> ranks;
  // These have a tape with no GPU on it, beside others that have some.
  std::vector<std::string> hosts_without_gpus;

  bool any_tape() const { return node_count > 0 || !hosts.empty() || !ranks.empty(); }
  bool any() const { return any_tape() || !hosts_without_gpus.empty(); }
};

inline constexpr std::string_view kByWait = "wait_ms";
inline constexpr std::string_view kByStep = "step_ms";

struct SlowestRank {
  std::string host;
  std::optional<int> rank;
  std::string_view by;  // one of the two above, or the name of a metric of its GPU
  double own = 0;
  double others = 0;                         // of the middle one
  bool stands_out = true;                    // by more than one always does by chance
  std::optional<size_t> gpu = std::nullopt;  // if it is told by its GPU
};

struct RunSummary {
  size_t count = 0;                     // more than 1 if runs are added together
  std::string job_id;                   // of several, only if they are steps of one Slurm job
  std::optional<size_t> first_failure;  // among the jobs
  Missing missing;
  std::optional<SlowestRank> slowest_rank;
};

}  // namespace gputape::analysis
