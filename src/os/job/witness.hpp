#pragma once

#include <sys/types.h>

#include "os/ipc/channel.hpp"

namespace gputape::os {

// A second process in the wrapper's process group, which does nothing but receive signals. The
// kernel does not say whether a signal was sent to one process or to its group; if the witness got
// it too, it was the group, and so the job has it already.
class Witness {
 public:
  // Forks. If that fails, nothing is ever witnessed.
  explicit Witness(const char* command_in_argv);
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness() { dismiss(); }

  pid_t pid() const { return pid_; }

  // Waits a few hundredths of a second for it.
  bool also_got(int number, pid_t sender);

  // While the wrapper is stopped, has it continued as soon as the job is. 0 calls that off.
  void wake_wrapper_with(pid_t job) const;

  void dismiss();

 private:
  Channel channel_;
  pid_t pid_ = -1;
  int questions_ = 0;
};

}  // namespace gputape::os
