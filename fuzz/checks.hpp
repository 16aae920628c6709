#pragma once

#include "tape/reader.hpp"

namespace gputape::fuzz {

// Whatever is on a tape that opens, its summaries can be made and are safe to show.
void check_summaries(tape::TapeReader tape);

}  // namespace gputape::fuzz
