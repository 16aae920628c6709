#pragma once

// Where a job's Python code stands. Files, functions and lines are kept, and never values.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"

namespace gputape::inline model {

struct Frame {
  std::string file;  // as the interpreter has it
  std::string function;
  int line = 0;  // 0 if unknown
  // The name by which this frame calls code that has no frame, such as "item" or "sleep". Only the
  // innermost frame has one, and only if it is known to stand at a call.
  std::string call = {};

  bool operator==(const Frame&) const = default;
};

// Innermost first.
using Stack = std::vector<Frame>;

struct PythonThread {
  std::uint32_t pid = 0;
  std::uint32_t parent_pid = 0;
  std::uint64_t id = 0;  // tells the threads of a process apart
  bool is_main = false;
  // From the environment that the process started with, so a rank's children have it too.
  std::optional<int> rank = std::nullopt;

  bool operator==(const PythonThread&) const = default;
};

struct StackSample {
  Millis time_ms = 0;
  // The mean interval at which the thread was being sampled just then. Summed over any samples, it
  // estimates their time without bias, however the pace varied.
  Millis weight_ms = 0;
  PythonThread thread;
  Stack stack;
  // The thread has written something since its previous sample, as a loop that prints does.
  bool has_written = false;
};

}  // namespace gputape::inline model
