#pragma once

// Opening what the user names: tapes, folders of tapes, and logs. Failures throw Error.

#include "analysis/tape_set.hpp"
#include "importers/import_log.hpp"

namespace gputape {

// "-" is standard input.
Fd open_log(const std::string& path);
std::string log_name(const std::string& path);

Fd import_to_memory(int log, const std::string& name, const ImportOptions& options);
TapeReader read_log(int log, const std::string& name, const ImportOptions& options);

// A folder stands for its newest run, and no path for that of the usual folder. `job` chooses
// another: by its id, or by the name of any of its tapes.
TapeSet open_inputs(const std::vector<std::string>& paths, const ImportOptions& options,
                    const std::optional<std::string>& job = std::nullopt);

TapeSet set_of(TapeReader tape);

}  // namespace gputape
