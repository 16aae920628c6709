#pragma once

// What a job's Python stacks show.

#include "model/stacks.hpp"

namespace gputape::analysis {

// What a stack shows the host to be doing.
enum class Activity : std::uint8_t {
  python,    // none of the below
  gpu_wait,  // waiting for the GPU's work, as in `.item()`
  loader,
  save,
  load,  // of a model or a checkpoint
  logger,
  collective,
  import,
  compile,
  blocked,  // asleep, or waiting for a file, a socket, a lock or a child
  serving,  // waiting for a request or for the user
};

// A line of the user's own code, with the time that the host spent in it and in libraries below it.
struct CodeLine {
  Frame frame;  // its `call` is the library call that it was in most, if any
  Activity activity = Activity::python;
  double host_pct = 0;  // of the time in the work, with the host's waits for the GPU as no line's
  double host_s = 0;    // the same time, for one rank
  std::optional<double> idle_gpu_s;  // nothing without enough samples in wholly idle stretches
  std::int64_t samples = 0;
};

// The processes that stand in one place.
struct StackGroup {
  struct Process {
    std::string host;
    std::uint32_t pid = 0;
    std::optional<int> rank;
    Millis seen_ms = 0;  // when its stack was last read
  };

  std::vector<Process> processes;  // by rank
  Stack frames;
};

}  // namespace gputape::analysis
