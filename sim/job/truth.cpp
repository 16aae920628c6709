#include "sim/job/truth.hpp"

#include <nlohmann/json.hpp>

namespace gputape::sim {
namespace {

// What a trace does not tell is null.
void erase_unknown(const GpuTrace& trace, nlohmann::json& truth) {
  truth["spin_s"] = truth["awake_s"] = nullptr;
  if (trace[Column::kPower].empty()) truth["energy_j"] = nullptr;
  if (trace[Column::kMemoryUsed].empty()) truth["job_memory_peak_mib"] = nullptr;
  if (trace[Column::kUtilization].empty()) {
    truth["busy_s"] = truth["job_busy_s"] = truth["utilization_mean_pct"] = nullptr;
  }
}

}  // namespace

std::string truth_as_json(Machine& machine) {
  nlohmann::json gpus = nlohmann::json::array();
  for (int index = 0; index < static_cast<int>(machine.scenario.gpus.size()); ++index) {
    const LockedGpu gpu(machine, index);
    const GpuState& state = gpu.state();
    const auto& trace = gpu.spec().trace;
    const double busy_s = trace ? (*trace)[Column::kUtilization].integral(0, gpu.now_s()) / 100
                                : state.load.busy_seconds(gpu.now_s());
    gpus.push_back({{"index", index},
                    {"uuid", gpu.spec().uuid},
                    {"energy_j", gpu.energy_j(gpu.now_s())},
                    {"busy_s", busy_s},
                    {"spin_s", state.spin.busy_seconds(gpu.now_s())},
                    {"awake_s", state.awake.busy_seconds(gpu.now_s())},
                    {"utilization_mean_pct", busy_s > 0 ? 100 * busy_s / gpu.now_s() : 0},
                    {"job_busy_s", state.job_busy_s},
                    {"job_memory_peak_mib", state.job_memory_peak_mib},
                    {"calls", state.calls.load()},
                    {"driver_s", static_cast<double>(state.driver_ns.load()) / 1e9}});
    if (trace) erase_unknown(*trace, gpus.back());
  }
  const nlohmann::json truth = {
      {"elapsed_s", machine.state.now_s()}, {"calls", machine.state->calls.load()}, {"gpus", gpus}};
  return truth.dump(2);
}

}  // namespace gputape::sim
