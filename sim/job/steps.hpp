// The step language of `gputape-sim job`.
#pragma once

#include <string>
#include <vector>

#include "sim/job/workload.hpp"

namespace gputape::sim {

struct Step {
  enum class Kind {
    kGpu,
    kHold,
    kBusy,
    kEffort,
    kSpin,
    kLaunch,
    kAllReduce,
    kSync,
    kOwn,
    kReplay,
    kSleep,
    kRepeat,
    kFork,
    kWait,
    kPrint,
    kExit
  };

  Kind kind = Kind::kWait;
  double number = 0;
  Target target;
  std::string text;
  std::vector<Step> body;
};

// Throws std::runtime_error naming the step at fault.
std::vector<Step> parse_steps(const std::vector<std::string>& words);

// Runs the steps and ends the process with the job's status.
[[noreturn]] void run_steps(Machine& machine, const std::vector<Step>& steps);

}  // namespace gputape::sim
