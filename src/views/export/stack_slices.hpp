#pragma once

// Threads' samples as nested stretches of time.

#include "analysis/stacks/profile.hpp"

namespace gputape::views {

// A frame, for as long as consecutive samples found it on the stack. One of the user's ends when
// its line changes, and a library's only when its function does.
struct StackSlice {
  std::int64_t begin_us = 0;
  std::int64_t end_us = 0;
  StackId stack = kEmptyStack;  // whose innermost frame it is
  bool is_call = false;         // it is that frame's call, which has no frame
  size_t samples = 0;
};

// For each thread of the profile, with a caller before what it calls. The samples are thinned until
// there are at most `most` slices in all, or one sample of each thread is left.
std::vector<std::vector<StackSlice>> stack_slices(const analysis::Profile& profile, size_t most);

}  // namespace gputape::views
