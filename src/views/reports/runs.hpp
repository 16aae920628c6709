#pragma once

#include "analysis/gates/sweep.hpp"
#include "views/json/text_sink.hpp"
#include "views/text/terminal.hpp"

namespace gputape::views {

struct RunList {
  std::vector<analysis::ListedRun> runs;
  std::string sorted_by;  // a figure; else empty
  size_t ranked = 0;      // by that; the rest follow
};

// What sets the run at that position apart. It is printable.
std::string differences_text(const analysis::ListedRun& run,
                             const analysis::Differences& differences, size_t position);

// Where a run does not fit in a terminal's line, it takes two.
std::string runs_text(const RunList& list, const TextStyle& style);
void write_runs_json(const RunList& list, const TextSink& write);
void write_runs_csv(const RunList& list, const TextSink& write);

}  // namespace gputape::views
