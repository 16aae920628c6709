#pragma once

// Where a Python process is now. Unlike a sample, it must be right by itself.

#include "sources/python/interpreter.hpp"

namespace gputape::sources {

struct ThreadSnapshot {
  bool is_main = false;
  Stack stack;
  bool is_confirmed = false;  // two reads gave it, so it is not pieced together from two moments
};

// The threads that run Python code, the main one first; at least one. It can block.
std::variant<std::vector<ThreadSnapshot>, Unreadable> snapshot_threads(std::uint32_t pid);

}  // namespace gputape::sources
