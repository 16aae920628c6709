#pragma once

#include <string>
#include <vector>

namespace gputape::sources {

// What looks secret in options, assignments, JSON, headers, URLs and scripts becomes "***". It
// gives as many arguments as it is given.
std::vector<std::string> mask_secrets(const std::vector<std::string>& command);

// For a message that may quote arguments of that command.
std::string without_secrets(std::string message, const std::vector<std::string>& command);

// For a line that the command printed, which is also cut to 500 bytes. The secrets of that command
// and of this process's environment are hidden in it even where nothing names them.
std::string mask_output(std::string line, const std::vector<std::string>& command);

}  // namespace gputape::sources
