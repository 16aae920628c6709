#pragma once

#include "analysis/summary/summary.hpp"
#include "views/terminal.hpp"

namespace gputape {

Table step_table(const StepSummary& steps);
Table span_table(const std::vector<SpanSummary>& spans, size_t most);

// That marks were lost, and where the job was when its tape ended.
std::vector<std::string> activity_notes(const Summary& summary);

// The tables of steps and spans; empty if the job marked none.
std::string activity_text(const Summary& summary, const TextStyle& style);

}  // namespace gputape
