#pragma once

#include <csignal>
#include <string>

namespace gputape::inline base {

// "SIGKILL"
std::string signal_name(int number);

// Whether a person or a scheduler sends it to have a job end.
bool asks_to_stop(int signal);

}  // namespace gputape::inline base
