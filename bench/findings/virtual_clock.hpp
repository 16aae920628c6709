// The time that this process sees, its libraries included. It moves only when it is set.
#pragma once

namespace gputape::scenarios {

// Throws Error if the standard library does not follow it.
void set_virtual_time(double time_s);

}  // namespace gputape::scenarios
