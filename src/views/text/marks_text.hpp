#pragma once

#include "analysis/summary/summary.hpp"
#include "views/text/terminal.hpp"

namespace gputape::views {

Table step_table(const analysis::StepSummary& steps);
Table span_table(const std::vector<analysis::SpanSummary>& spans, size_t most);

// That marks were lost, and where the job was when its tape ended.
std::vector<std::string> marks_notes(const analysis::Summary& summary);

// The tables of steps and spans; empty if the job marked none.
std::string activity_text(const analysis::Summary& summary, const TextStyle& style);

}  // namespace gputape::views
