#pragma once

// What the command line and the Python package read, beyond the public interface.

#include "analysis/tapes/tape_set.hpp"
#include "gputape/gputape.hpp"

namespace gputape {

// status(), of the GPUs that a list such as --gpus names.
std::vector<GpuReadings> status_of(const std::optional<std::string>& list);

// The JSON that python/gputape/_plot.py draws.
std::string plot_data(analysis::TapeSet& tapes, TimeRange range);

}  // namespace gputape
