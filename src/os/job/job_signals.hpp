#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>

namespace gputape::os {

// Reaches all of the job from its wrapper, which is a subreaper: orphans and other sessions too.
class JobSignals {
 public:
  // The children that this process has now, and their descendants, are not the job's.
  JobSignals();

  // Returns how many still run, which signal 0 only counts. `first` is the job's first process,
  // or 0 once that has been reaped; it is all that can be reached without /proc.
  size_t send(int number, pid_t first) const;

 private:
  std::map<pid_t, std::uint64_t> bystanders_;  // with their start times
};

}  // namespace gputape::os
