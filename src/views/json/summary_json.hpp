#pragma once

#include "analysis/summary/summary.hpp"
#include "views/json/text_sink.hpp"

namespace gputape::views {

// The public summary of docs/reference/summary.md.
void write_summary_json(const analysis::Summary& summary, const TextSink& write);
std::string summary_json(const analysis::Summary& summary);

// What the plotting helper draws: the summary's curves, with labels. Private to one release.
std::string plot_json(const analysis::Summary& summary);

}  // namespace gputape::views
