#pragma once

#include "sources/backend.hpp"

namespace gputape::sources {

// One for each vendor, not yet started.
std::vector<std::unique_ptr<Backend>> all_backends();

}  // namespace gputape::sources
