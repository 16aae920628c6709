#pragma once

#include "analysis/summary/summary.hpp"
#include "os/files/output_file.hpp"
#include "views/export/exported.hpp"

namespace gputape::views {

// Text as one cell that no spreadsheet will take for a formula.
std::string csv_cell(std::string_view text);

// A row for each GPU and tick, with a column for each metric. What was not read is empty.
void write_samples_csv(analysis::TapeSet& tapes, TimeRange range, const TextSink& write,
                       const analysis::OnProgress& on_progress = {});

// The memory-log layout: `time,device_id,GPU_memory_usage`, and its max.json.
void write_memory_log(analysis::TapeSet& tapes, TimeRange range, os::OutputFile& out,
                      const analysis::OnProgress& on_progress = {});
std::string memory_log_maxima(const analysis::Summary& summary);

}  // namespace gputape::views
