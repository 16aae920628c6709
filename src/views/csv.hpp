#pragma once

#include <functional>

#include "analysis/summary.hpp"
#include "base/output_file.hpp"

namespace gputape {

// Whether the metric has a column.
bool is_exported(Metric metric);

// Text as one cell that no spreadsheet will take for a formula.
std::string csv_cell(std::string_view text);

// A row for each GPU and tick, with a column for each metric. What was not read is empty.
void write_samples_csv(TapeSet& tapes, TimeRange range,
                       const std::function<void(std::string_view)>& write);

// The memory-log layout: `time,device_id,GPU_memory_usage`, and its max.json.
void write_memory_log(TapeSet& tapes, OutputFile& out);
std::string memory_log_maxima(const Summary& summary);

}  // namespace gputape
