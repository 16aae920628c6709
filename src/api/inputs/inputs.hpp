#pragma once

// Opening what the user names: tapes, folders of tapes, and logs. Failures throw Error.

#include "analysis/tapes/tape_set.hpp"
#include "importers/import_log.hpp"

namespace gputape::api {

// "-" is standard input.
os::Fd open_log(const std::string& path);
std::string log_name(const std::string& path);

os::Fd import_to_memory(int log, const std::string& name, const importers::ImportOptions& options);
tape::TapeReader read_log(int log, const std::string& name,
                          const importers::ImportOptions& options);

// A folder stands for its newest run, and no path for that of the usual folder. `job` chooses
// another: by its name, its id, or the name of any of its tapes. A word that is no path may be the
// name of a run in the usual folder.
analysis::TapeSet open_inputs(const std::vector<std::string>& paths,
                              const importers::ImportOptions& options,
                              const std::optional<std::string>& job = std::nullopt);

analysis::TapeSet set_of(tape::TapeReader tape);

}  // namespace gputape::api
