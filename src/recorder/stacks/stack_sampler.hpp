#pragma once

#include "recorder/stacks/gpu_use.hpp"
#include "recorder/stacks/python_processes.hpp"

namespace gputape::recorder {

// The wrapper gets one warning with no text, and under this key why a Python process is not read.
inline constexpr const char* kUnreadKey = "unread";

// Puts the job's Python stacks on the tape, from a thread that may block for ever: it holds no lock
// while it reads, and nothing waits for it. Once started, it must live until this process ends.
class StackSampler {
 public:
  StackSampler(const link::RecordingRequest& request, const sources::JobTree& tree,
               Recording& recording, const os::Channel& owner)
      : request_(request), tree_(tree), recording_(recording), owner_(owner) {}

  // When the job's first process has begun. `own_files` is what came with the owner's word of that.
  void start(pid_t first, os::Fd own_files);

  void note_gpus(GpuUse use);

  // The tree may have been measured.
  void note_tree();

  // After this it writes nothing more.
  void stop();

 private:
  void run(pid_t first, os::Channel own_files);
  void take_round(Tier tier, Millis weight_ms, PythonProcesses& processes, const Pacer& pacer);
  void complain(const std::string& reason);
  Millis job_ms() const { return recording_.elapsed_ms() - started_ms_; }

  const link::RecordingRequest& request_;
  const sources::JobTree& tree_;
  Recording& recording_;
  const os::Channel& owner_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Millis started_ms_ = 0;  // on the tape; set before the thread starts
  GpuUse gpus_;
  std::optional<Millis> gpu_waited_ms_;  // on the tape
  std::uint64_t sum_of_pids_ = 0;
  bool has_news_ = false;
  bool is_stopped_ = false;
  std::set<std::string> reasons_told_;
};

}  // namespace gputape::recorder
