#pragma once

#include "tape/reader.hpp"

namespace gputape::analysis {

// The recorder's warning of a hang, if the job still runs and has not been seen to go on since.
const Event* current_hang(const tape::TapeFacts& facts);

// That gputape ended the job for a hang, as it was asked to. What follows is the job's shutdown.
const Event* hang_stop_of(const tape::TapeFacts& facts);

}  // namespace gputape::analysis
