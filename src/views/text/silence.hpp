#pragma once

#include "analysis/series/history.hpp"

namespace gputape::views {

// A sentence on why a GPU has no readings at that time; empty if it has. It is printable.
std::string silence_of(const analysis::GpuHistory& gpu, Millis now_ms);

}  // namespace gputape::views
