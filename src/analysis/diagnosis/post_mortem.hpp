#pragma once

#include "analysis/diagnosis/case.hpp"

namespace gputape {

// Of the first job to fail, or else the first tape to be cut off, if that is within the case's
// range.
std::optional<PostMortem> post_mortem_of(TapeSet& tapes, const Case& run,
                                         const std::vector<Finding>& findings);

// Fills in the cause, message and advice, from the rest.
void name_cause(PostMortem& found, const Case& run, size_t tape,
                const std::vector<Finding>& findings);

}  // namespace gputape
