#pragma once

// Judges times that another program gave to a log's rows, from the first of those rows.

#include "importers/rows/row.hpp"

namespace gputape::importers {

// Whether the times before the lines show when a pipe's buffer was flushed, and not when the rows
// were read.
bool seems_buffered(std::span<const LogRow> rows);

// How many lines that hold only a time, as from `date`, have rows under them.
size_t count_time_lines(std::span<const LogRow> rows);

// Whether there are such lines, and no row has a time of its own.
bool has_only_time_lines(std::span<const LogRow> rows);

// Whether there is such a line above each tick, and not only above each run.
bool has_time_line_each_tick(std::span<const LogRow> rows);

}  // namespace gputape::importers
