#pragma once

#include "os/job/job_process.hpp"

namespace gputape::os {

// From now on, a signal that would end this process gives it 2 s to write its outputs, and then
// ends it as the job ended. SIGALRM keeps that time, and must not be blocked.
void keep_outcome_through_signals(const ChildExit& outcome);

}  // namespace gputape::os
