// Works through the streams of all GPUs together, since a collective ties them to each other.
#pragma once

#include "sim/model/machine.hpp"

namespace gputape::sim {

// No thread stands for the GPUs: whoever takes the machine's lock plays what has happened since it
// was last held, each event at its exact time. No GPU may be brought up to now_s before this.
void run_streams_until(Machine& machine, double now_s);

}  // namespace gputape::sim
