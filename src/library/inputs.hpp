#pragma once

// Opening what the user names: tapes, folders of tapes, and logs. Failures throw Error.

#include "analysis/tape_set.hpp"
#include "importers/import_log.hpp"

namespace gputape {

// "-" is standard input.
Fd open_log(const std::string& path);
std::string log_name(const std::string& path);

TapeReader read_log(int log, const std::string& name, const ImportOptions& options);

// With no path, the newest tape in the usual folder.
TapeSet open_inputs(const std::vector<std::string>& paths, const ImportOptions& options);

TapeSet set_of(TapeReader tape);

}  // namespace gputape
