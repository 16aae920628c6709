#pragma once

// Charts are drawn by matplotlib, in the helper program gputape-plot. All of these throw Error.

#include "analysis/tapes/tape_set.hpp"

namespace gputape::cli {

enum class PlotLayout : std::uint8_t { full, memory };

// "png", "jpeg", "svg" or "pdf", by the name's ending.
std::string plot_format(const std::string& path);

void write_plot(analysis::TapeSet& tapes, TimeRange range, const std::string& path,
                PlotLayout layout);

// Waits until its window is closed.
void show_memory_plot(analysis::TapeSet& tapes, TimeRange range);

}  // namespace gputape::cli
