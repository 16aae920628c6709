#pragma once

#include "sources/backend.hpp"

namespace gputape::sources {

// One for each vendor, not yet started, in the order in which their GPUs are listed.
std::vector<std::unique_ptr<Backend>> all_backends();

}  // namespace gputape::sources
