#pragma once

#include <filesystem>
#include <string>

namespace gputape::sources {

// The commit that is checked out at or above that folder; empty if there is none. It reads git's
// files, since a job's limits or its image may leave no room for git itself. It can block.
std::string git_commit_at(const std::filesystem::path& folder);

}  // namespace gputape::sources
