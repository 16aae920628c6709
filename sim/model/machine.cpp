#include "sim/model/machine.hpp"

#include <algorithm>
#include <cmath>

#include "sim/model/scheduler.hpp"

namespace gputape::sim {
namespace {

constexpr double kThermalTimeConstantS = 8;

// A GPU without MIG counts as one instance.
std::size_t partition_of(int instance) { return static_cast<std::size_t>(std::max(instance, 0)); }

}  // namespace

double Process::mean_busy(double from_s, double to_s) const {
  if (load != nullptr) return load->mean(from_s, to_s);
  if (trace != nullptr) {
    return trace_share * (*trace)[Column::kUtilization].mean(from_s, to_s).value_or(0) / 100;
  }
  const double busy_s = neighbour->busy_seconds_until(to_s) - neighbour->busy_seconds_until(from_s);
  return busy_s / (to_s - from_s);
}

template <typename Visit>
void GpuModel::for_each_context(Visit visit) const {
  for (int number = 0; number < machine_.state->contexts_ever_used; ++number) {
    Context& context = machine_.state->contexts[static_cast<std::size_t>(number)];
    if (context.open && context.gpu == index_) visit(context, number);
  }
}

GpuModel::GpuModel(Machine& machine, int index, double now_s)
    : machine_(machine), index_(index), now_s_(now_s) {
  while (state().settled_s < now_s_) {
    advance_to(std::min(now_s_, next_scripted_change(state().settled_s)));
  }
}

GpuModel::Load GpuModel::load_at(double time_s) const {
  std::array<double, kMaxMigInstances> job{};
  std::array<double, kMaxMigInstances> work{};
  std::array<double, kMaxMigInstances> spin{};
  Load load;
  for_each_context([&](const Context& context, int) {
    const std::size_t partition = partition_of(context.instance);
    const Demand demand = context.demand();
    job[partition] += demand.busy;
    work[partition] += demand.work;
    spin[partition] += demand.spin;
    load.is_awake = load.is_awake || context.is_in_use();
  });
  std::array<double, kMaxMigInstances> demand = job;
  for (const Neighbour& neighbour : spec().neighbours) {
    const Phase phase = neighbour.phase_at(time_s);
    demand[partition_of(neighbour.instance)] += phase.busy;
    work[partition_of(neighbour.instance)] += phase.busy;
    // A display server's memory does not keep the clocks up.
    const bool has_context = phase.memory_mib > 0 && neighbour.kind != ProcessKind::kGraphics;
    load.is_awake = load.is_awake || has_context || phase.busy > 0;
  }
  const std::vector<MigInstance>& mig = spec().mig;
  for (std::size_t i = 0; i < std::max<std::size_t>(mig.size(), 1); ++i) {
    const double share = mig.empty() ? 1 : static_cast<double>(mig[i].slices) / kMaxMigInstances;
    load.gpu = std::min(load.gpu + share * std::min(demand[i], 1.0), 1.0);
    // Time slicing divides an oversubscribed GPU in proportion to demand.
    load.job += share * job[i] / std::max(demand[i], 1.0);
    load.instance_work[i] = work[i] / std::max(demand[i], 1.0);
    load.work = std::min(load.work + share * load.instance_work[i], 1.0);
    load.instance_spin[i] = spin[i] / std::max(demand[i], 1.0);
    load.spin = std::min(load.spin + share * load.instance_spin[i], 1.0);
  }
  load.instance_demand = demand;
  return load;
}

double GpuModel::kernel_pace(int instance) const {
  return 1 / std::max(load_at(now_s_).instance_demand[partition_of(instance)], 1.0);
}

int GpuModel::replay_owners() const {
  int owners = 0;
  for_each_context([&](const Context& context, int) { owners += context.owns_replay ? 1 : 0; });
  return owners;
}

void GpuModel::record(double time_s, const Load& load) {
  state().load.set(time_s, load.gpu);
  state().work.set(time_s, load.work);
  state().spin.set(time_s, load.spin);
  state().awake.set(time_s, load.is_awake ? 1 : 0);
}

double GpuModel::next_scripted_change(double after_s) const {
  double next_s = kNever;
  const auto consider = [&](double at_s) {
    if (at_s > after_s) next_s = std::min(next_s, at_s);
  };
  for (const Neighbour& neighbour : spec().neighbours) {
    for (const Phase& phase : neighbour.timeline) consider(phase.at_s);
  }
  for (const Fault& fault : machine_.scenario.faults) {
    if (fault.kind == FaultKind::kCounterReset) consider(fault.at_s);
  }
  return next_s;
}

// The load must be constant up to time_s.
void GpuModel::advance_to(double time_s) {
  GpuState& gpu = state();
  const double from_s = gpu.settled_s;
  const double step_s = time_s - from_s;
  const Load load = load_at(from_s);
  record(from_s, load);
  gpu.settled_s = time_s;
  const double heat = load.work + load.spin * spec().card.spin_share();
  gpu.heat = heat + (gpu.heat - heat) * std::exp(-step_s / kThermalTimeConstantS);
  gpu.job_busy_s += load.job * step_s;
  if (spec().trace && replay_owners() > 0) credit_replay(from_s, time_s);
  for (std::size_t i = 0; i < load.instance_work.size(); ++i) {
    gpu.instance_work_s[i] += load.instance_work[i] * step_s;
    gpu.instance_spin_s[i] += load.instance_spin[i] * step_s;
  }
  for (const Fault& fault : machine_.scenario.faults) {
    if (fault.kind != FaultKind::kCounterReset || !fault.covers(index_)) continue;
    const bool is_timed = fault.while_file.empty();
    const bool is_due = is_timed ? fault.at_s >= from_s : !gpu.counter_was_reset;
    if (is_due && fault.at_s <= time_s && fault.is_switched_on()) {
      gpu.energy_at_reset_j = energy_j(is_timed ? fault.at_s : time_s);
      gpu.counter_was_reset = true;
    }
  }
}

void GpuModel::credit_replay(double from_s, double to_s) {
  const GpuTrace& trace = *spec().trace;
  GpuState& gpu = state();
  gpu.job_busy_s += trace[Column::kUtilization].integral(from_s, to_s) / 100;
  gpu.job_memory_peak_mib =
      std::max(gpu.job_memory_peak_mib, trace[Column::kMemoryUsed].highest(from_s, to_s));
}

void GpuModel::close_abandoned_contexts() {
  bool closed_any = false;
  for_each_context([&](Context& context, int number) {
    if (machine_.state.is_claimed(number)) return;
    context.open = false;
    closed_any = true;
  });
  if (closed_any) apply_contexts();
}

void GpuModel::apply_contexts() {
  double job_mib = 0;
  for_each_context([&](const Context& context, int number) {
    job_mib += context.memory_mib;
    machine_.state->context_loads[static_cast<std::size_t>(number)].set(now_s_,
                                                                        context.demand().busy);
  });
  state().job_memory_peak_mib = std::max(state().job_memory_peak_mib, job_mib);
  record(now_s_, load_at(now_s_));
}

double GpuModel::energy_j(double time_s) const {
  if (spec().trace) return (*spec().trace)[Column::kPower].integral(0, time_s);
  const Card& card = spec().card;
  const GpuState& gpu = state();
  return card.idle_w * time_s + (card.resting_w - card.idle_w) * gpu.awake.busy_seconds(time_s) +
         (card.spin_w - card.resting_w) * gpu.spin.busy_seconds(time_s) +
         (card.busy_w - card.resting_w) * gpu.work.busy_seconds(time_s);
}

double GpuModel::capacity_mib(int instance) const {
  if (instance != kWholeGpu) return spec().mig[partition_of(instance)].memory_total_mib;
  return spec().card.memory_total_mib - spec().card.reserved_mib;
}

double GpuModel::used_mib(int instance) const {
  double used = spec().base_used_mib;
  for_each_context([&](const Context& context, int) {
    if (context.instance == instance) used += context.memory_mib;
  });
  for (const Neighbour& neighbour : spec().neighbours) {
    if (neighbour.instance == instance) used += neighbour.phase_at(now_s_).memory_mib;
  }
  return std::min(used, capacity_mib(instance));
}

std::vector<Process> GpuModel::listed_processes() const {
  const PidView view = machine_.scenario.pids;
  const unsigned offset = view == PidView::kHost ? machine_.scenario.pid_offset : 0;
  const auto kind = spec().mps_server() != nullptr ? ProcessKind::kMps : ProcessKind::kCompute;
  std::vector<Process> processes;
  for (const Neighbour& neighbour : spec().neighbours) {
    const Phase phase = neighbour.phase_at(now_s_);
    if (neighbour.hidden || (phase.memory_mib == 0 && phase.busy == 0)) continue;
    processes.push_back({neighbour.pid + offset, neighbour.kind, neighbour.instance,
                         phase.memory_mib, nullptr, &neighbour});
  }
  for_each_context([&](const Context& context, int number) {
    const unsigned pid = view == PidView::kSandbox  ? 1
                         : view == PidView::kThread ? context.thread_id
                                                    : context.pid + offset;
    Process process{pid, kind, context.instance, context.memory_mib};
    if (context.owns_replay) {
      process.trace = &*spec().trace;
      process.trace_share = 1.0 / replay_owners();
      const auto used_mib = (*process.trace)[Column::kMemoryUsed].last_known(now_s_);
      process.memory_mib = used_mib ? std::optional(*used_mib * process.trace_share) : std::nullopt;
    } else {
      process.load = &machine_.state->context_loads[static_cast<std::size_t>(number)];
    }
    if (context.is_in_use()) processes.push_back(process);
  });
  return processes;
}

MachineLock::MachineLock(Machine& machine) : lock_(machine.state), taken_s_(machine.state.now_s()) {
  run_streams_until(machine, taken_s_);
}

LockedGpu::LockedGpu(Machine& machine, int index)
    : MachineLock(machine), GpuModel(machine, index, taken_s()) {
  close_abandoned_contexts();
}

}  // namespace gputape::sim
