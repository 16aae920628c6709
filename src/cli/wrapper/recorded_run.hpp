#pragma once

#include "cli/wrapper/run_settings.hpp"

namespace gputape::cli {

// Runs the job under a recorder, then reports on it, and gives how gputape is to end. Nothing that
// fails here stops the job.
// `command_in_argv` is where the command begins among this process's own arguments, if it does.
link::JobOutcome run_recorded(RunSettings settings, std::vector<std::string> command,
                              const char* command_in_argv);

}  // namespace gputape::cli
