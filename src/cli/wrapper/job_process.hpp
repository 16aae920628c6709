#pragma once

#include <sys/types.h>

#include <functional>

#include "link/protocol.hpp"

namespace gputape::cli {

// The wrapped command, as a child of this process, which also adopts its orphans.
class JobProcess {
 public:
  // A command that cannot be run is told of, and ends with 126 or 127 as in a shell.
  JobProcess(std::vector<std::string> command, const std::function<void()>& before_exec);

  pid_t pid() const { return pid_; }
  bool has_started() const { return has_started_; }
  bool has_ended() const { return outcome_.has_value(); }
  const JobOutcome& outcome() const { return *outcome_; }

  // Reaps whatever has ended, without waiting. Returns the signal that has just stopped the job.
  std::optional<int> collect();

 private:
  pid_t pid_ = -1;
  bool has_started_ = false;
  Millis cpu_ms_ = 0;
  std::int64_t largest_rss_kib_ = 0;
  std::optional<JobOutcome> outcome_;
};

// Dies of the job's signal, or returns the code to exit with.
int end_like(const JobOutcome& outcome);

// Takes a signal's default action now, however this process treats it otherwise.
void raise_with_default_action(int number);

}  // namespace gputape::cli
