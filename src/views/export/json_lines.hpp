#pragma once

#include "views/export/exported.hpp"

namespace gputape::views {

// The rows of the CSV, each as one flat object. What was not read is null.
void write_json_lines(analysis::TapeSet& tapes, TimeRange range, const TextSink& write,
                      const analysis::OnProgress& on_progress = {});

}  // namespace gputape::views
