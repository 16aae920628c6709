#pragma once

#include "importers/rows/row.hpp"

namespace gputape::importers {

// How rows that do not name their GPU fall into ticks, of one row for each GPU.
struct TickShape {
  size_t gpus = 1;
  // Rows further apart than this are usually of different ticks. Without it, ticks' ends are
  // unknown.
  std::optional<Millis> pause_ms;
  std::string assumption;  // for the user; empty if there is no doubt
};

// Judges by the first such rows of a log. Throws LogError if they are of several GPUs, but it is
// unclear how many.
TickShape find_tick_shape(std::span<const LogRow* const> rows, std::optional<size_t> stated_gpus);

// Whether rows that all name one GPU look like those of several that take turns.
bool seem_of_several_gpus(std::span<const LogRow* const> rows);

}  // namespace gputape::importers
