#pragma once

#include "analysis/stacks/host_time.hpp"
#include "analysis/summary/summary.hpp"

namespace gputape::analysis {

// Fewer samples name no line.
inline constexpr std::int64_t kFewestSamples = 10;

// The lines that may have cost the GPUs most. `waiting_s` is the GPUs' idle time outside wholly
// idle stretches. Nothing if no process that feeds a GPU was sampled.
std::optional<std::vector<CodeLine>> code_lines_of(const HostTime& time, double waiting_s);

// Why a job's summary has no code; empty if it has, or is of no job.
std::string why_no_code(const Summary& summary);
// The same from the events of tapes that have no stacks.
std::string why_no_stacks(const std::vector<Event>& events);

}  // namespace gputape::analysis
