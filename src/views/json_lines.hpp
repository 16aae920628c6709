#pragma once

#include "views/exported.hpp"

namespace gputape {

// The rows of the CSV, each as one flat object. What was not read is null.
void write_json_lines(TapeSet& tapes, const TextSink& write, const OnProgress& on_progress = {});

}  // namespace gputape
