#pragma once

#include "analysis/tapes/tape_set.hpp"

namespace gputape::analysis {

// Whether the job, at the end of its tapes, does anything that it did not do while it hung: it
// steps, its code is elsewhere or prints, or its GPUs read otherwise. That the rule finds no hang
// is no such sign, since the work that it compares a hang with may have left its view.
bool has_gone_on(TapeSet& tapes, TimeRange hung);

}  // namespace gputape::analysis
