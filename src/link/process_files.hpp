#pragma once

// Yama lets only a process and its ancestors open its memory, and a recorder is the job's sibling.
// Its owner therefore opens the files, and the right to read them goes with their descriptors.
//
// They come down a socket of their own, so whoever holds that has nothing else to share:
//
//   owner:  memory, then maps, each with its file attached; or else failed (errno)

#include <set>

#include "link/message.hpp"

namespace gputape::link {

struct PassedFiles {
  os::Fd memory;
  os::Fd maps;
  int failure = 0;  // an errno; ESRCH also if the process is not the job's
};

// The end at which this process's own files wait. Closed if no socket can be had.
os::Channel pass_own_files();

// Opens the files of a job that this process is about to start.
class JobOpener {
 public:
  // The children that this process has now are not the job's.
  JobOpener();

  // Never waits: a short-lived thread answers. If there can be none, `asker` is only closed.
  void answer(pid_t pid, os::Channel asker) const;

 private:
  std::set<pid_t> bystanders_;
};

// The recorder's end.
class AwaitedFiles {
 public:
  explicit AwaitedFiles(os::Channel channel = os::Channel()) : channel_(std::move(channel)) {}

  static AwaitedFiles ask(const os::Channel& owner, pid_t pid);

  // False if there is no answer by then, and may yet be one.
  bool wait(Millis wait_ms);

  // Nothing if the owner has gone, or could not answer.
  std::optional<PassedFiles> take();

 private:
  bool is_answered() const { return files_.failure != 0 || (files_.memory && files_.maps); }

  os::Channel channel_;
  PassedFiles files_;
};

}  // namespace gputape::link
