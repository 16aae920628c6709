// The "replay" key of a scenario.
#pragma once

#include <string>

#include "sim/model/json_object.hpp"
#include "sim/model/trace.hpp"

namespace gputape::sim {

struct Replay {
  std::vector<GpuTrace> gpus;
  double end_s = 0;  // on the scenario's clock
};

// A relative path starts from `folder`, which is empty or ends in a slash.
Replay read_replay(JsonObject& object, const std::string& folder);

}  // namespace gputape::sim
