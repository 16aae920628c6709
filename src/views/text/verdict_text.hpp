#pragma once

#include "analysis/summary/summary.hpp"
#include "views/text/terminal.hpp"

namespace gputape::views {

// What stands in brackets after its kind; may be empty.
std::string stake_of(const analysis::Finding& finding);

// Empty unless there is a post-mortem.
Facts post_mortem_facts(const analysis::Summary& summary);

// The rules that could not run, and why; may be empty.
std::string unchecked_text(const analysis::Summary& summary);

// Each is empty, or begins with an empty line.
std::string findings_text(const analysis::Summary& summary, const TextStyle& style);
std::string post_mortem_text(const analysis::Summary& summary, const TextStyle& style);

}  // namespace gputape::views
