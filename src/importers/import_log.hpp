#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tape/writer.hpp"

namespace gputape {

struct ImportProgress {
  std::int64_t rows = 0;
  std::uint64_t bytes = 0;                 // as they are stored
  std::optional<std::uint64_t> all_bytes;  // unknown for a pipe
  bool is_over = false;                    // the last call, also after a failure
};

// What a log cannot say about itself, and who follows its reading.
struct ImportOptions {
  std::optional<Millis> interval_ms;    // between readings of one GPU, for a log without timestamps
  std::optional<int> gpu_count;         // for a log whose rows do not name their GPU
  std::optional<std::string> timezone;  // of its timestamps; this machine's by default
  std::optional<std::string> columns =
      std::nullopt;  // "timestamp,power.draw", for a log without a header
  std::function<void(const ImportProgress&)> progress = nullptr;  // must not throw
};

struct ImportReport {
  std::int64_t rows = 0;
  size_t gpus = 0;
  // What was skipped or assumed, a sentence each. They are on the tape too, as "import" events.
  std::vector<std::string> notes;
};

// Reads a log of any format in docs/commands/import.md from `fd`, and writes a finished tape to
// `sink`, perhaps from another thread. From a pipe, the tape grows as rows come. A log that cannot
// be understood throws Error, naming `name` and the cure, perhaps after part of the tape was
// written. A bad option throws UsageError. A sink that cannot write should throw.
ImportReport import_log(int fd, const std::string& name, const ImportOptions& options,
                        const TapeSink& sink);

}  // namespace gputape
