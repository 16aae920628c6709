#pragma once

#include "views/export/exported.hpp"

namespace gputape::views {

// JSON in the Trace Event format, which Perfetto opens: a process for each GPU with its counters,
// and one for each of the job's processes with its steps, spans and Python stacks. Times are us
// from the start.
void write_trace_events(analysis::TapeSet& tapes, TimeRange range, const TextSink& write,
                        const analysis::OnProgress& on_progress = {});

}  // namespace gputape::views
