#pragma once

#include "model/target.hpp"

namespace gputape::sources {

// Those of this process's variables that a tape keeps. They are as they are now, which /proc does
// not show.
Environment own_environment();

Target machine_target();

// For a command that this process is about to start.
Target child_target(const std::vector<std::string>& command);

// This process.
Target own_target();

// Another process, which runs. Throws Error if it does not.
Target attached_target(int pid);

// With its secrets masked. It can block.
std::vector<std::string> command_of_process(int pid);

// By the variables that it started with, which a rank's children have too. It can block.
std::optional<int> rank_of_process(int pid);

// As a tape keeps it, with its rank.
Job job_of(const Target& target);

}  // namespace gputape::sources
