#pragma once

#include "os/files/fd.hpp"
#include "os/job/error_log.hpp"

namespace gputape::cli {

// What `run --instrument` gives the job's Python processes, and what they hand back.
class Instrumentation {
 public:
  // Sets this process's variables, for the job to inherit. Throws Error.
  Instrumentation();

  // Their uncaught exceptions, as a log would have them.
  os::ErrorLog::Tail exceptions(SteadyTime end) const;

 private:
  os::Fd file_;
};

}  // namespace gputape::cli
