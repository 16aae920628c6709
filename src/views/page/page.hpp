#pragma once

// The one page behind --html, `serve` and the notebook. web/types.d.ts describes its JSON, which is
// private to a release. All text in it is printable, but for the line breaks and tabs of a title.

#include "analysis/summary/summary.hpp"

namespace gputape::views {

struct ChartRequest {
  TimeRange range;       // in Unix time
  TimeRange whole;       // of all that could be asked for
  size_t buckets = 720;  // at most
  bool is_live = false;
  bool has_legend = false;  // the last value, and the last minute's mean and maximum
  bool is_brief = false;    // only utilization, memory, power and temperature
};

// `tapes` is null if there is none yet.
std::string charts_json(analysis::TapeSet* tapes, const ChartRequest& request);

std::string report_json(const analysis::Summary& summary);

// Both, with the detail for a page that has no server to ask.
std::string whole_json(analysis::TapeSet& tapes, const analysis::Summary& summary);

// A file that needs nothing else.
std::string report_html(analysis::TapeSet& tapes, const analysis::Summary& summary);

// The page that asks its server for both.
std::string served_html();

}  // namespace gputape::views
