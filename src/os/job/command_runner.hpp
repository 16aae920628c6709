#pragma once

#include "os/ipc/channel.hpp"

namespace gputape::os {

// Runs a shell command, again and again, where it can neither touch the job nor be taken for part
// of it: below a helper that has its own session, holds none of the job's descriptors and adopts
// the command's orphans. Runs take turns.
class CommandRunner {
 public:
  struct Result {
    std::string failure;  // "exited with code 3"; empty if it succeeded
    std::string output;   // the end of both its streams
  };

  // Forks, so this process must have one thread. A run is killed after `limit_ms`. Throws Error.
  CommandRunner(const std::string& command, Millis limit_ms);

  // With these added to its environment, each as NAME=VALUE. Does not wait.
  void run(const std::vector<std::string>& variables);

  // Readable when a run has ended; -1 if none is under way.
  int descriptor() const { return unfinished_ > 0 ? channel_.descriptor() : -1; }

  // Of the next run to end, if one does in that time.
  std::optional<Result> take_result(Millis wait_ms);

 private:
  Channel channel_;
  int unfinished_ = 0;
};

}  // namespace gputape::os
