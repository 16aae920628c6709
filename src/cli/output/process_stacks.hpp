#pragma once

// Where Python processes are, as text.

#include "analysis/stacks/groups.hpp"
#include "views/text/terminal.hpp"

namespace gputape::cli {

struct StacksText {
  std::string text;  // empty if none could be read
  std::vector<std::string> notes;
};

// Of that process and those below it, now. It can block.
StacksText stacks_below(int pid, const views::TextStyle& style);

// Of the last that the tapes have. Throws Error if there is none.
std::string last_stacks_text(analysis::TapeSet& tapes, const views::TextStyle& style);

}  // namespace gputape::cli
