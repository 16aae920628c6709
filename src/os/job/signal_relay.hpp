#pragma once

#include <csignal>
#include <map>
#include <optional>

#include "os/job/job_process.hpp"
#include "os/job/witness.hpp"

namespace gputape::os {

// Makes each signal reach the job once, whether it was sent to the wrapper or to its whole group.
// Signals are blocked and read, never handled, so the job inherits the dispositions unchanged.
class SignalRelay {
 public:
  // Until begin(), a signal ends the wrapper as it would have ended the job.
  explicit SignalRelay(const char* command_in_argv);

  void begin();
  // In the process that is about to become the job.
  void restore_for_job() const;
  void dismiss_witness() { witness_.dismiss(); }

  // Readable when a signal has come, a child's end included.
  int descriptor() const { return arrivals_.get(); }
  // With 0, for a job that has been reaped, they are dropped.
  void pass_on_to(pid_t job);

  // Stops the wrapper, so that its shell sees the job stopped. Returns once either is continued.
  void stop_like(pid_t job, int number);

  // The signal that last told the job to stop, unless the job went on for long after it.
  std::optional<int> stop_signal() const;

  // The job is over: what is still pending was meant for it, and no later signal changes how
  // the wrapper ends.
  void end(const ChildExit& outcome);

 private:
  bool has_reached_group(int number, pid_t sender);

  sigset_t mask_before_{};
  bool ignored_children_ = false;
  Witness witness_;
  Fd arrivals_;
  std::map<int, std::pair<pid_t, SteadyTime>> last_witnessed_;  // by signal: its sender and time
  std::optional<std::pair<int, SteadyTime>> last_stop_;
};

}  // namespace gputape::os
