#include "sim/nvml/processes.hpp"

#include <cmath>

#include "sim/nvml/sensors.hpp"

namespace gputape::sim {
namespace {

constexpr double kRingSpanS = 12;

std::uint64_t listed_bytes(const DeviceCall& call, const Process& process) {
  const ProcessMemory mode = call.machine().scenario.process_memory;
  if (mode == ProcessMemory::kUnavailable || !process.memory_mib) return kValueNotAvailable;
  if (mode == ProcessMemory::kZero) return 0;
  return call.reported(Metric::kProcessMemory, *process.memory_mib * kBytesPerMib);
}

// Memory utilization for each point of utilization. Only work moves memory, and a spin is none.
std::optional<double> memory_activity(const DeviceCall& call, double from_s, double to_s) {
  if (const auto& trace = call.spec().trace) {
    const auto memory_pct = (*trace)[Column::kMemoryUtilization].mean(from_s, to_s);
    const double load_pct = (*trace)[Column::kUtilization].mean(from_s, to_s).value_or(0);
    return memory_pct && load_pct > 0 ? std::optional(*memory_pct / load_pct) : std::nullopt;
  }
  const double load = call.state().load.mean(from_s, to_s);
  return load > 0 ? kMemoryActivity * call.state().work.mean(from_s, to_s) / load : 0;
}

// An MPS server is given the load of its clients.
std::vector<std::pair<unsigned, double>> loads_by_pid(const DeviceCall& call, double from_s,
                                                      double to_s) {
  const Neighbour* server = call.spec().mps_server();
  std::vector<std::pair<unsigned, double>> loads;
  double served = 0;
  for (const Process& process : call.listed_processes()) {
    const double busy = process.mean_busy(from_s, to_s);
    if (server != nullptr && process.kind == ProcessKind::kMps) {
      served += busy;
    } else {
      loads.emplace_back(process.pid, busy);
    }
  }
  if (server != nullptr) loads.emplace_back(server->pid, std::min(served, 1.0));
  return loads;
}

}  // namespace

std::vector<ProcessInfoV2> running_processes(const DeviceCall& call, ProcessKind kind) {
  std::vector<ProcessInfoV2> entries;
  for (const Process& process : call.listed_processes()) {
    if (process.kind != kind || process.instance != call.instance()) continue;
    entries.push_back({process.pid, listed_bytes(call, process), gpu_instance_id(call.instance()),
                       call.is_instance() ? 0 : kNoInstanceId});
  }
  return entries;
}

std::vector<ProcessSample> process_samples(const DeviceCall& call, std::uint64_t last_seen_us) {
  const SharedState& clock = call.machine().state;
  const SensorTiming& timing = call.spec().utilization;
  const double end_s = timing.last_update_s(call.now_s());
  const std::uint64_t timestamp_us = clock.epoch_us(end_s);
  if (timestamp_us <= last_seen_us) return {};
  // A sample newer than the caller's timestamp counts with its whole period.
  constexpr double kRoundingS = 1e-6;
  const double seen_s = timing.last_update_s(clock.time_s(last_seen_us) + kRoundingS);
  const double start_s = std::min(std::max(seen_s, end_s - kRingSpanS), end_s - timing.period_s);

  const std::optional<double> activity = memory_activity(call, start_s, end_s);
  std::vector<ProcessSample> samples;
  for (const auto& [pid, busy] : loads_by_pid(call, start_s, end_s)) {
    const double percent = 100 * busy;
    if (percent < 1e-6) continue;
    const auto sm = static_cast<unsigned>(call.reported(Metric::kProcessUtilization, percent));
    const auto memory = activity ? static_cast<unsigned>(std::lround(percent * *activity))
                                 : static_cast<unsigned>(kValueNotAvailable);
    samples.push_back({pid, timestamp_us, sm, memory, 0, 0});
  }
  return samples;
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetProcessUtilization(const Device* device,
                                                          ProcessSample* entries, unsigned* count,
                                                          std::uint64_t last_seen_us) {
  return call_device(__func__, device, [=](DeviceCall& call) {
    if (count == nullptr) return kInvalidArgument;
    const bool yields = call.machine().scenario.process_utilization == ProcessUtilization::kBoth;
    const auto samples =
        yields ? process_samples(call, last_seen_us) : std::vector<ProcessSample>();
    return list_samples(call, samples, *count, entries);
  });
}

}  // namespace gputape::sim
