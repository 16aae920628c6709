#pragma once

#include "analysis/tapes/tape_set.hpp"

namespace gputape::api {

// The tapes of `record` among those paths, in those folders, and in the folders directly below
// them. It warns of those that it must leave out. Throws Error if there is none.
analysis::TapeSet open_histories(const std::vector<std::string>& paths);

}  // namespace gputape::api
