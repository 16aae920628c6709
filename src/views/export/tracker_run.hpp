#pragma once

// What an experiment tracker is given of a run.

#include "analysis/summary/summary.hpp"
#include "views/export/exported.hpp"

namespace gputape::views {

// By key: where the tape is, and the findings, as plain text.
std::map<std::string, std::string> tracker_texts(const analysis::Summary& summary);

// For python/gputape/_tracker.py: JSON with the run's `name`, its `texts`, its `figures` by key,
// and `points`. Each of those has `step` (seconds from the start), `unix_ms` and `values` by key,
// which are means. `range` is on the set's time line.
std::string tracker_run_json(analysis::TapeSet& tapes, TimeRange range);

}  // namespace gputape::views
