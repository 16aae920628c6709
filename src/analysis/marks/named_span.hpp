#pragma once

#include "analysis/tapes/scope.hpp"
#include "analysis/tapes/tape_set.hpp"

namespace gputape::analysis {

// When the spans of a name were open, or only the nth of each process. It reads every mark, so no
// limit on names or spans applies. Throws Error if there is none.
Periods periods_of_span(TapeSet& tapes, const std::string& name, std::optional<std::int64_t> nth);

}  // namespace gputape::analysis
