#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace gputape::api {

// A tape of the newest run in the usual folder that `runs` shows by that name, with a warning if
// there are others. Nothing if the word is the path of a file, or of a folder with tapes. Throws
// Error if it is neither, and has not the look of a path.
std::optional<std::filesystem::path> tape_of_run_named(const std::string& name);

}  // namespace gputape::api
