#pragma once

#include "model/facts.hpp"

namespace gputape::host {

// A job as a tape may keep it: its command with secrets masked, its rank, and a fixed short list of
// this process's environment variables.
Job describe_job(const std::vector<std::string>& command);

// The values of options, assignments and URL passwords that look secret become "***".
std::vector<std::string> mask_secrets(const std::vector<std::string>& command);

// This process's rank, if a launcher started it as one of several.
std::optional<int> launcher_rank();

// Whether a launcher runs this command as one of several ranks, or it starts one of several nodes.
bool is_one_of_several(const std::vector<std::string>& command);

// False if a launcher says that another of its ranks on this node comes before this one.
bool is_first_on_node();

}  // namespace gputape::host
