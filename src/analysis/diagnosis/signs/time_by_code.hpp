#pragma once

// How the host's time divides among the user's functions, by the job's stacks.

#include "analysis/diagnosis/input/input.hpp"
#include "analysis/stacks/host_time.hpp"

namespace gputape::analysis {

// One function of the user's, or all the lines at which the host saved, logged or the like.
struct CodePart {
  Activity activity = Activity::python;
  double share = 0;
  std::optional<Frame> location;  // its main line, if that has enough samples
  double line_share = 0;
  bool is_blocked = false;  // for most of its time
  bool may_be_gpu_wait = false;
};

struct TimeByCode {
  std::vector<CodePart> parts;  // largest first, without the host's waits for the GPU
  double host_s = 0;
  std::int64_t samples = 0;
  // If the other ranks mostly waited for these, the parts are of these alone.
  Culprits late;

  double share_of(Activity activity) const;
};

// The samples in those periods, on either side of what a GPU's sensor can resolve.
struct SampledTime {
  TimeByCode pauses;  // in wholly idle stretches
  TimeByCode steps;
  double paused_share = 0;  // of the GPUs' time in those periods
  double idle_share = 0;    // the same for their idleness within steps

  // The most of the GPUs' time that a share of the host's time in steps can have cost.
  double cost_of(double host_share) const {
    return std::min(host_share * (1 - paused_share), idle_share);
  }
};

SampledTime sampled_time(const DiagnosisInput& run, const Gpus& gpus, const Periods& when);

// Of the time in which loaders' workers made batches.
TimeByCode workers_time(const DiagnosisInput& run, const Periods& when);
// Of the time in which the ranks' other threads were at work in the user's code.
TimeByCode threads_time(const DiagnosisInput& run, const Periods& when);

// Whether the processes that feed the GPUs were sampled often enough to judge by.
bool has_enough_stacks(const DiagnosisInput& run);

// Whether they also show a loader of a known kind, and so the waits for data that marks would.
bool stacks_show_loader(const DiagnosisInput& run);

}  // namespace gputape::analysis
