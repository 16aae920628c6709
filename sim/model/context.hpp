// One job process on one GPU or MIG instance. It lives in shared memory.
#pragma once

#include "sim/model/stream.hpp"

namespace gputape::sim {

// Fractions of the time, before time slicing.
struct Demand {
  double busy = 0;
  double work = 0;
  double spin = 0;
};

struct Context {
  bool open;
  int gpu;
  int instance;
  unsigned pid;
  unsigned thread_id;
  double memory_mib;
  double busy;
  double effort;
  bool spins;
  bool owns_replay;
  Stream stream;

  Demand demand() const {
    if (stream.empty() ? spins : stream.front().ranks > 0) return {1, 0, 1};
    if (stream.empty()) return {busy, busy * effort, 0};
    return {1, stream.front().effort, 0};
  }

  // A context whose stream has run dry stays open until its process next calls.
  bool is_in_use() const { return memory_mib > 0 || demand().busy > 0 || owns_replay; }
};

}  // namespace gputape::sim
