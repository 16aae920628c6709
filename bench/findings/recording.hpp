#pragma once

#include "bench/findings/job_script.hpp"

namespace gputape::scenarios {

// Plays the job on the simulator and returns its tape. Once in a process, as NVML is never closed.
std::string record(const Plan& plan, const JobScript& script);

}  // namespace gputape::scenarios
