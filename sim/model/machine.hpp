// The simulated machine: what its GPUs really do, before any sensor distorts it.
#pragma once

#include <mutex>
#include <vector>

#include "sim/model/scenario.hpp"
#include "sim/model/shared_state.hpp"

namespace gputape::sim {

// As the environment describes it; throws std::runtime_error.
struct Machine {
  Scenario scenario = load_scenario_from_environment();
  SharedState state{scenario.gpus.size()};
};

// A job process or a neighbour, as the driver lists it.
struct Process {
  unsigned pid;
  ProcessKind kind;
  int instance;
  double memory_mib;
  const LoadHistory* load;     // of a job process
  const Neighbour* neighbour;  // otherwise

  double mean_busy(double from_s, double to_s) const;
};

// One GPU, brought up to the present. Holds the machine's lock while it lives.
class LockedGpu {
 public:
  LockedGpu(Machine& machine, int index);

  Machine& machine() const { return machine_; }
  int index() const { return index_; }
  double now_s() const { return now_s_; }
  const Gpu& spec() const { return machine_.scenario.gpus[static_cast<std::size_t>(index_)]; }
  GpuState& state() const { return machine_.state->gpus[static_cast<std::size_t>(index_)]; }

  double energy_j(double time_s) const;
  // Memory excludes what the driver reserves.
  double capacity_mib(int instance) const;
  double used_mib(int instance) const;
  std::vector<Process> listed_processes() const;

  // To be called after changing a context.
  void apply_contexts();

 private:
  struct Load {
    double gpu = 0;
    double job = 0;
    double work = 0;
    double spin = 0;
    bool is_awake = false;
    std::array<double, kMaxMigInstances> instance_work{};
    std::array<double, kMaxMigInstances> instance_spin{};
  };

  template <typename Visit>
  void for_each_context(Visit visit) const;
  Load load_at(double time_s) const;
  void record(double time_s, const Load& load);
  double next_scripted_change(double after_s) const;
  void advance_to(double time_s);
  void close_abandoned_contexts();

  Machine& machine_;
  std::lock_guard<SharedState> lock_;
  int index_;
  double now_s_;
};

}  // namespace gputape::sim
