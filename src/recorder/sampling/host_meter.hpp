#pragma once

#include "link/protocol.hpp"
#include "recorder/storage/recording.hpp"
#include "sources/host/cgroup.hpp"
#include "sources/host/job_tree.hpp"

namespace gputape::recorder {

// Records the job's CPU time, resident memory and I/O, and what the OOM killer does.
class HostMeter {
 public:
  // What a target that is under way has used before now does not count.
  HostMeter(const Target& target, sources::JobTree& tree, Recording& recording)
      : tree_(tree),
        recording_(recording),
        root_pid_(target.root_pid),
        is_under_way_(target.is_under_way()),
        groups_(target.cgroup) {}

  // Fills in the job's limits.
  void begin(Job& job) const;

  // Meant for once a second. A tree that is costly to walk is passed over on some of the calls.
  void sample();

  // Takes a last sample, and fills in the job's totals.
  void finish(const std::optional<link::JobOutcome>& outcome, Job& job);

 private:
  void measure();
  void count_oom_kills();

  sources::JobTree& tree_;
  Recording& recording_;
  const int root_pid_;
  const bool is_under_way_;
  const sources::Cgroups groups_;
  const std::optional<std::int64_t> oom_kills_before_ = groups_.oom_kills();
  std::int64_t oom_kills_ = 0;
  PerMetric<std::optional<double>> before_;
  PerMetric<std::optional<double>> highest_;
  Millis interval_s_ = 1;
  Millis calls_since_measured_ = 0;
};

}  // namespace gputape::recorder
