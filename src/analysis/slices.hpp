#pragma once

// Each step, wait and span by itself, where activity.hpp adds them up.

#include <functional>

#include "analysis/tape_set.hpp"

namespace gputape {

struct MarkingProcess {
  std::string host;
  std::uint32_t pid = 0;
  std::optional<int> rank;  // of the batch of marks at hand; a process can learn it late
};

struct Slice {
  enum class Kind : std::uint8_t { wait, step, span, dropped_marks };

  Kind kind{};
  std::int64_t begin_us = 0;  // on the set's time line
  std::int64_t end_us = 0;
  std::uint64_t thread = 0;  // of a wait or step
  std::uint64_t number = 0;  // of a step in its process, from 0; or how many marks were dropped
  std::string name = {};     // of a span
  bool is_open = false;      // it lasts to the end of its tape
};

// Tape after tape, each slice when it has ended.
void for_each_slice(TapeSet& tapes,
                    const std::function<void(const MarkingProcess&, const Slice&)>& take);

}  // namespace gputape
