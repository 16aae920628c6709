#pragma once

// Readings for python/gputape/_table.py: a line of JSON that describes the GPUs and the metrics,
// then rows of native doubles. What was not read is NaN.

#include "views/export/exported.hpp"

namespace gputape::views {

// The rows of the CSV: ms from the start, the GPU's position, and each metric.
void write_row_table(analysis::TapeSet& tapes, TimeRange range, const TextSink& write,
                     const analysis::OnProgress& on_progress = {});

// The nv-gpu-stat layout: Unix time in s, then for each of its four metrics a value for each GPU.
// Throws Error if the tapes have no dates.
void write_tick_table(analysis::TapeSet& tapes, TimeRange range, const TextSink& write,
                      const analysis::OnProgress& on_progress = {});

}  // namespace gputape::views
