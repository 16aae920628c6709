#pragma once

// What a job got done, and how busy a server was.

#include "analysis/summary/summary.hpp"
#include "views/text/terminal.hpp"

namespace gputape::views {

// A row for each count, and for each span in which it rose. `most` limits those of spans.
Table count_table(const analysis::Summary& summary, size_t most);

// Empty but for a server that was scraped.
Facts request_facts(const analysis::Summary& summary);

// What `--instrument` would add to this report, or why it added nothing; else empty.
std::string instrument_note(const analysis::Summary& summary);

}  // namespace gputape::views
