#pragma once

#include "analysis/diagnosis/timeline/timeline.hpp"

namespace gputape::analysis {

// A sensor that kept one value while another showed that it should have moved.
struct FrozenSensor {
  size_t gpu = 0;
  Metric metric{};
  TimeRange when;
  std::string message;
};

// Takes their readings off the timeline, so that nothing is concluded from them.
std::vector<FrozenSensor> void_frozen_sensors(Timeline& timeline);

}  // namespace gputape::analysis
