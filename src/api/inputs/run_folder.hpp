#pragma once

// Finding one run among the tapes of a folder. Failures throw Error.

#include <filesystem>

#include "tape/reader.hpp"

namespace gputape::api {

// Any more than these are kept closed, and opened for each reading.
size_t most_open_tapes();

// The runs that `job` names, or else the newest, with a warning if there are others.
std::vector<tape::TapeReader> open_run_in(const std::filesystem::path& folder,
                                          const std::optional<std::string>& job);

// That tape, with the others of its run that lie beside it.
std::vector<tape::TapeReader> open_run_of(const std::filesystem::path& tape);

// The run of the tape that was written last in the usual folder, with a warning if there are
// other tapes.
std::vector<tape::TapeReader> open_latest_run();

}  // namespace gputape::api
