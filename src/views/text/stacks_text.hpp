#pragma once

#include "analysis/summary/code.hpp"
#include "views/text/terminal.hpp"

namespace gputape::views {

// An indented line for each frame. A recursion takes two.
std::string frame_lines(const Stack& frames, const TextStyle& style);

// Each group under a heading, with all its frames, innermost first. Empty lines part the groups.
// Here and below, processes that were last seen well before the others are set apart, and said to
// be.
std::string stack_groups_text(const std::vector<analysis::StackGroup>& groups,
                              const TextStyle& style);

// The first few groups in a line or two each: who, the user's own line, and its callers. With
// `end_ms` each says how long before that it was seen, since a job seldom fails where it last was.
Facts stack_group_facts(const std::vector<analysis::StackGroup>& groups,
                        std::optional<Millis> end_ms = std::nullopt);

}  // namespace gputape::views
