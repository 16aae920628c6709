#pragma once

#include <string>

namespace gputape::cli {

// The token in that file. One that is absent or empty first gets a new token, which only this user
// may read. Warns of a token that keeps others out poorly. Throws Error.
std::string token_from_file(const std::string& path);

}  // namespace gputape::cli
