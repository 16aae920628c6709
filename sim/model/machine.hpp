// The simulated machine: what its GPUs really do, before any sensor distorts it.
#pragma once

#include <mutex>
#include <optional>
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
  std::optional<double> memory_mib;
  // One of these three gives its load.
  const LoadHistory* load = nullptr;
  const Neighbour* neighbour = nullptr;
  const GpuTrace* trace = nullptr;
  double trace_share = 0;

  double mean_busy(double from_s, double to_s) const;
};

// One GPU, brought up to a time. The caller holds the machine's lock.
class GpuModel {
 public:
  GpuModel(Machine& machine, int index, double now_s);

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

  // The seconds of a kernel that are done in one second, which time slicing makes fewer.
  double kernel_pace(int instance) const;
  double next_scripted_change(double after_s) const;

  // To be called after changing a context.
  void apply_contexts();
  void close_abandoned_contexts();

 private:
  struct Load {
    double gpu = 0;
    double job = 0;
    double work = 0;
    double spin = 0;
    bool is_awake = false;
    std::array<double, kMaxMigInstances> instance_demand{};
    std::array<double, kMaxMigInstances> instance_work{};
    std::array<double, kMaxMigInstances> instance_spin{};
  };

  template <typename Visit>
  void for_each_context(Visit visit) const;
  Load load_at(double time_s) const;
  void record(double time_s, const Load& load);
  int replay_owners() const;
  void advance_to(double time_s);
  void credit_replay(double from_s, double to_s);

  Machine& machine_;
  int index_;
  double now_s_;
};

// Holds the machine's lock while it lives, with every stream brought up to the present.
class MachineLock {
 public:
  explicit MachineLock(Machine& machine);
  double taken_s() const { return taken_s_; }

 private:
  std::lock_guard<SharedState> lock_;
  double taken_s_;
};

// One GPU, brought up to the present. Holds the machine's lock while it lives.
class LockedGpu : private MachineLock, public GpuModel {
 public:
  LockedGpu(Machine& machine, int index);
};

}  // namespace gputape::sim
