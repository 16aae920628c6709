#pragma once

// The segments of a rolling history. Each has in its name how long it is kept, so that no recorder
// shortens another's history.

#include <filesystem>

#include "base/time.hpp"

namespace gputape::recorder {

std::filesystem::path new_segment_path(const std::filesystem::path& folder, Millis keep_ms);

// Deletes this user's and this host's segments that were last written longer ago than they are
// kept.
void delete_expired_segments(const std::filesystem::path& folder);

}  // namespace gputape::recorder
