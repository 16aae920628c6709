#pragma once

// The samples of the threads that feed the GPUs, beside what those GPUs did.

#include "analysis/stacks/profile.hpp"
#include "analysis/summary/code.hpp"

namespace gputape::analysis {

struct HostSample {
  Millis time_ms = 0;
  StackId stack = kEmptyStack;
  std::uint32_t process = 0;  // its position among the processes
  double host_s = 0;          // the time of that process that it stands for
  // The GPU time that it stands for, if it fell in a wholly idle stretch of its GPU; else 0.
  double idle_gpu_s = 0;
  bool is_in_work = false;       // after start-up and before the tail
  bool is_in_pause = false;      // also at its very end, where the sensor lags and nothing is sure
  bool is_gpu_wait = false;      // the host waited for the GPU, so the line is not to blame
  bool may_be_gpu_wait = false;  // this line or another was that wait, and nothing shows which
  Activity activity = Activity::python;
};

struct HostProcess {
  std::optional<int> rank;
  std::optional<size_t> gpu;  // among those that the rules read
};

struct HostTime {
  std::shared_ptr<const Profile> profile;
  std::vector<HostSample> samples;         // in order of time
  std::vector<HostSample> worker_samples;  // of loaders' workers, while they made a batch
  std::vector<HostProcess> processes = {};
  std::vector<HostSample> thread_samples = {};  // of ranks' other threads, at work for the user
};

}  // namespace gputape::analysis
