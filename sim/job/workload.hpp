// The calling process's use of the simulated GPUs.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "sim/model/machine.hpp"

namespace gputape::sim {

// On a MIG GPU, kWholeGpu means the first instance.
struct Target {
  int gpu = 0;
  int instance = kWholeGpu;
};

// Failures throw std::runtime_error. A forked child starts with nothing held.
class Workload {
 public:
  explicit Workload(Machine& machine) : machine_(machine) {}

  Target resolve(Target target) const;
  void hold(Target target, double mib);
  void set_busy(Target target, double fraction);
  void set_effort(Target target, double fraction);
  void set_spin(Target target, bool is_on);
  // These three wait where CUDA does: the first two only if the stream is full. A signal that has a
  // handler ends the wait with an error, so that an interpreter can act on it.
  void launch(Target target, double seconds);
  void all_reduce(Target target, int ranks);
  void synchronize(Target target);
  // Lists this process as the owner of a replayed GPU's memory and load.
  void own(Target target);
  // Ends the load at this instant; without it, it ends when another process next looks.
  void release_all();

 private:
  Target resolve_modelled(Target target) const;
  void enqueue(Target target, Operation operation);
  void forget_parents_contexts();
  Context* find(Target target);
  Context& find_or_open(Target target);
  void commit(LockedGpu& gpu, Context& context);

  Machine& machine_;
  // All are guarded by the machine's lock.
  unsigned pid_ = 0;
  std::vector<Context*> contexts_;
  // By GPU and instance. Kept here, as a context closes whenever it has no memory and no load.
  std::map<std::pair<int, int>, double> efforts_;
};

}  // namespace gputape::sim
