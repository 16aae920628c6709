#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "importers/input/time_zone.hpp"
#include "os/system/clock.hpp"

namespace gputape::importers {

struct ImportProgress {
  std::int64_t rows = 0;
  std::uint64_t bytes = 0;                 // as they are stored
  std::optional<std::uint64_t> all_bytes;  // unknown for a pipe
  bool is_over = false;                    // the last call, also after a failure
};

// What a log cannot say about itself, and who follows its reading.
struct ImportOptions {
  std::optional<Millis> interval_ms =
      std::nullopt;  // between readings of one GPU, for a log without timestamps
  std::optional<int> gpu_count = std::nullopt;  // for a log whose rows do not name their GPU
  ZoneOffsets timezone = os::local_offset_ms;   // of its timestamps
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

}  // namespace gputape::importers
