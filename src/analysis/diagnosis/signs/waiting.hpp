#pragma once

// Where in its steps a job's GPUs wait.

#include "analysis/diagnosis/input/input.hpp"

namespace gputape::analysis {

// The waits of the GPU that waits least, as shares of its active time. What holds back only some
// GPUs is an imbalance.
struct Waiting {
  Gpus gpus;
  const Phases* phases = nullptr;
  double idle = 0;
  double one_off = 0;                             // the part of that in the longest few pauses
  double host_wait = 0;                           // the host's, outside its steps
  double for_data = 0;                            // idle while the host waited for data
  double within_steps = 0;                        // and not for data
  double active_gpu_s = 0;                        // of them all
  std::vector<const RankSteps*> late_ranks = {};  // if each step waits for the last one's data
};

// Nothing unless the job marks its waits for data, as a step may fetch its own. With a straggler,
// its lateness is left to that finding.
std::optional<Waiting> waiting_of(const DiagnosisInput& run, bool has_straggler);

// Those of the sampled steps that no stall or long pause falls in.
std::vector<JointStep> usual_steps(const DiagnosisInput& run);

// The ranks that the others lost time to in that part of those steps.
std::vector<const RankSteps*> late_ranks_in(const std::vector<JointStep>& steps,
                                            JointStep::Part JointStep::* part);

}  // namespace gputape::analysis
