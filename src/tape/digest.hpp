#pragma once

// A digest follows the ending of a job's tape, so that thousands can be listed without being read.

#include "model/launch/run_digest.hpp"

namespace gputape::tape {

// Nothing unless this release left one at the very end of that file.
std::optional<RunDigest> read_digest(const std::string& path);

// Does nothing unless the file is still the tape with that id, or if it cannot be written.
void append_digest(const std::string& path, const std::string& id, const RunDigest& digest);

}  // namespace gputape::tape
