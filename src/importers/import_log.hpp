#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tape/writer.hpp"

namespace gputape {

// What a log cannot say about itself.
struct ImportOptions {
  std::optional<Millis> interval_ms;    // between readings of one GPU, for a log without timestamps
  std::optional<int> gpu_count;         // for a log whose rows do not name their GPU
  std::optional<std::string> timezone;  // of its timestamps; this machine's by default
};

struct ImportReport {
  std::int64_t rows = 0;
  size_t gpus = 0;
  // What was skipped or assumed, a sentence each. They are on the tape too, as "import" events.
  std::vector<std::string> notes;
};

// Reads an nvidia-smi CSV log from `fd`, which may be a pipe, and writes a finished tape to `sink`.
// A log that cannot be understood throws Error, naming `name` and the cure, perhaps after part of
// the tape was written. A bad option throws UsageError. A sink that cannot write should throw.
ImportReport import_log(int fd, const std::string& name, const ImportOptions& options,
                        const TapeSink& sink);

}  // namespace gputape
