#pragma once

// What a rollup says of the marks that it covers.

#include "model/mark_tally.hpp"

namespace gputape::tape {

struct ProcessTally {
  std::optional<int> rank;
  MarkTally marks;
  MarkDecoder::Position end;
};

using ProcessTallies = std::map<std::uint32_t, ProcessTally>;  // by PID

std::string encode(ProcessTallies tallies);

// `origin_ms` is added to every instant. Throws MalformedRecord.
ProcessTallies decode_process_tallies(std::string_view bytes, Millis origin_ms);

}  // namespace gputape::tape
