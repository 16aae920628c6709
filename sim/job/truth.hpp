// The ground truth that a monitor's figures can be checked against.
#pragma once

#include <string>

#include "sim/model/machine.hpp"

namespace gputape::sim {

std::string truth_as_json(Machine& machine);

}  // namespace gputape::sim
