#pragma once

#include "analysis/summary/summary.hpp"
#include "views/terminal.hpp"

namespace gputape {

// What stands in brackets after its kind; may be empty.
std::string stake_of(const Finding& finding);

// Empty unless there is a post-mortem.
Facts post_mortem_facts(const Summary& summary);

// The rules that could not run, and why; may be empty.
std::string unchecked_text(const Summary& summary);

// Each is empty, or begins with an empty line.
std::string findings_text(const Summary& summary, const TextStyle& style);
std::string post_mortem_text(const Summary& summary, const TextStyle& style);

}  // namespace gputape
