#pragma once

#include <filesystem>
#include <vector>

namespace gputape::tape {

// $GPUTAPE_DIR, else ./gputape-runs.
std::filesystem::path usual_tape_folder();

// The files directly in a folder that are tapes by their content or their name, the one that was
// written last at the end. Throws Error.
std::vector<std::filesystem::path> tapes_in(const std::filesystem::path& folder);

}  // namespace gputape::tape
