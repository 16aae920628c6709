#pragma once

#include "os/job/command_runner.hpp"

namespace gputape::cli {

// The command of --on-warning. Without one it does nothing.
class WarningHook {
 public:
  // Before the recorder starts, which takes the wrapper's later children for the job's.
  explicit WarningHook(const std::optional<std::string>& command);

  // Runs it, if the warning is about the job or a GPU and not merely about the recording.
  void offer(const std::string& warning, const std::string& tape, pid_t job);

  // Readable when tell_results() has something to do.
  int descriptor() const { return runner_ ? runner_->descriptor() : -1; }
  void tell_results();

  // Waits for the runs under way, since a scheduler ends all that is left when gputape exits.
  void finish();

 private:
  std::string command_;
  std::optional<os::CommandRunner> runner_;
};

}  // namespace gputape::cli
