#pragma once

#include <string>

namespace gputape::os {

// For names that must not meet. It never waits or fails.
std::string random_hex(size_t digits);

// 32 digits that nobody can guess. Throws Error.
std::string secret_hex();

}  // namespace gputape::os
