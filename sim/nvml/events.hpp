// Event sets, which deliver the scenario's Xid faults.
#pragma once

#include "sim/nvml/driver.hpp"

namespace gputape::sim {

struct EventSet;

Status wait_for_event(std::string_view function, EventSet* set, EventData* event,
                      unsigned timeout_ms);

}  // namespace gputape::sim
