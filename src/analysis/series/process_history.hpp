#pragma once

// The processes that were on one GPU in a stretch of Unix time.

#include "tape/reader.hpp"

namespace gputape::analysis {

struct ProcessUse {
  GpuProcess process;  // as it was last listed
  std::optional<std::int64_t> peak_mib;
  Millis first_ms = 0;
  std::optional<Millis> gone_ms;
  ProcessInfo info = {};
  std::optional<ProcessState> state = std::nullopt;  // the last; only a machine's tape has any
};

// `list` is the newest. Peaks before `peaks_from_ms` do not count.
void take_list(std::vector<ProcessUse>& uses, const ProcessList& list, Millis time_ms,
               Millis peaks_from_ms);

// Adds what a tape that began at `origin_ms` knows of them by `until_ms`.
void describe_uses(std::vector<ProcessUse>& uses, const tape::TapeFacts& facts, Millis origin_ms,
                   Millis until_ms);

// Of those that are still there.
void take_states(std::vector<ProcessUse>& uses, const Usage& usage, SourceId source);

// The last list of each GPU on a tape.
using ProcessesBySource = std::map<SourceId, std::vector<ProcessUse>>;
ProcessesBySource latest_processes(tape::TapeReader& tape);

}  // namespace gputape::analysis
