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
  // A command that cannot be run is told of, and ends with 126 or 127 as in a shell.
  JobProcess(std::vector<std::string> command, const std::function<void()>& before_exec);

  pid_t pid() const { return pid_; }
  bool has_started() const { return has_started_; }
  bool has_ended() const { return outcome_.has_value(); }
  const ChildExit& outcome() const { return *outcome_; }

  // Reaps whatever has ended, without waiting. Returns the signal that has just stopped the job.
  std::optional<int> collect();

 private:
  pid_t pid_ = -1;
  bool has_started_ = false;
  Millis cpu_ms_ = 0;
  std::int64_t largest_rss_kib_ = 0;
  std::optional<ChildExit> outcome_;
};

// Dies of the job's signal, or returns the code to exit with.
int end_like(const ChildExit& outcome);

}  // namespace gputape::os
