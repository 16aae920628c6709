#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"

namespace gputape::os {

// What only a process's parent can know.
struct ChildExit {
  std::optional<int> exit_code;
  std::optional<int> signal;
  Millis cpu_ms = 0;
  std::int64_t largest_rss_kib = 0;
};

// The wrapped command, as a child of this process, which also adopts its orphans.
class JobProcess {
 public:
  // A command that cannot be run ends with 126 or 127. Throws Error if the limits leave no
  // room for a child and a few of its own.
  JobProcess(std::vector<std::string> command, const std::function<void()>& before_exec);

  pid_t pid() const { return pid_; }
  // The errno, if the command could not be run.
  std::optional<int> exec_failure() const { return exec_failure_; }
  bool has_ended() const { return outcome_.has_value(); }
  const ChildExit& outcome() const { return *outcome_; }

  // Reaps whatever has ended, without waiting. Returns the signal that has just stopped the job.
  std::optional<int> collect();

 private:
  pid_t pid_ = -1;
  std::optional<int> exec_failure_;
  Millis cpu_ms_ = 0;
  std::int64_t largest_rss_kib_ = 0;
  std::optional<ChildExit> outcome_;
};

// Runs the command in place of this process. Returns only if it cannot, with the errno.
int become_job(std::vector<std::string> command);

// Both as in a shell.
int exit_code_for(int exec_failure);
std::string why_not_run(const std::string& program, int failure);

// Waits up to 2 s for all children, which have been told to end.
void reap_children();

// Whether children start in another PID namespace, as after `unshare --pid` without `--fork`. The
// first is then its PID 1, whose end kills the rest, and no PID means the same on both sides.
bool has_other_pids_for_children();

// Dies of the job's signal, or returns the code to exit with.
int end_like(const ChildExit& outcome);

}  // namespace gputape::os
