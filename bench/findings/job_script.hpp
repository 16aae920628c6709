// Everything that a plan's job does, moment by moment.
#pragma once

#include "bench/findings/plan.hpp"
#include "model/samples.hpp"

namespace gputape::scenarios {

struct GpuAction {
  enum class Setting { hold, busy, effort, spin };

  double time_s = 0;
  int gpu = 0;
  Setting setting{};
  double value = 0;
};

struct JobScript {
  std::vector<GpuAction> actions;        // in order of time
  std::vector<std::vector<Mark>> marks;  // by rank, in order of time
  std::vector<HostLoad> host;            // the mean of each second
  double end_s = 0;
};

JobScript write_job_script(const Plan& plan, Random& random);

// Its allocations, in no order.
std::vector<GpuAction> memory_actions(const Plan& plan, Random& random);

}  // namespace gputape::scenarios
