#pragma once

// The Python stacks on a set of tapes, in a size that does not depend on their length.

#include "analysis/tapes/tape_set.hpp"
#include "model/stack_table.hpp"

namespace gputape::analysis {

struct TimedStack {
  Millis time_ms = 0;    // on the set's time line
  Millis weight_ms = 0;  // the time that it stands for
  StackId stack = kEmptyStack;
  bool has_written = false;  // since its previous sample
};

struct ThreadSamples {
  size_t tape = 0;
  std::string host;
  PythonThread thread;              // with its tape's rank if it has none of its own
  std::vector<TimedStack> samples;  // in order of time, and not empty
};

struct Profile {
  StackTable table;  // of all the tapes, so equal stacks have equal numbers
  std::vector<ThreadSamples> threads;
};

inline constexpr size_t kEnoughSamples = 16'384;

// Every sample in the range if the tapes are small. Of a long one, its rollups give `wanted` or
// more, which include each thread's last. A job that two tapes recorded counts once.
Profile read_profile(TapeSet& tapes, TimeRange range, size_t wanted = kEnoughSamples);

bool has_stacks(const tape::TapeFacts& facts);

}  // namespace gputape::analysis
