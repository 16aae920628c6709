#pragma once

#include <string>

#include "importers/input/options.hpp"
#include "tape/writer.hpp"

namespace gputape::importers {

// Reads a log of any format in docs/reference/import.md from `fd`, and writes a finished tape to
// `sink`, perhaps from another thread. From a pipe, the tape grows as rows come. A log that cannot
// be understood throws Error, naming `name` and the cure, perhaps after part of the tape was
// written. A bad option throws UsageError. A sink that cannot write should throw.
ImportReport import_log(int fd, const std::string& name, const ImportOptions& options,
                        const tape::TapeSink& sink);

}  // namespace gputape::importers
