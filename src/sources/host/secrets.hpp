#pragma once

#include <string>
#include <vector>

namespace gputape::sources {

// The values of options, assignments and URL passwords that look secret become "***".
std::vector<std::string> mask_secrets(const std::vector<std::string>& command);

}  // namespace gputape::sources
