#include "analysis/measurement/energy.hpp"

namespace gputape::analysis {

std::optional<Measurement> energy_of(const Tally& counter, const Tally& power) {
  if (counter.weighted_sum > 0 && counter.covered_ms * 5 >= power.covered_ms * 4) {
    return Measurement{from_stored(Metric::energy_j, counter.weighted_sum), kByCounter};
  }
  if (power.covered_ms == 0) return std::nullopt;
  return Measurement{from_stored(Metric::power_w, power.weighted_sum) / 1000, kByPower};
}

std::optional<Measurement> job_energy_of(const GpuSummary& gpu) {
  const DeviceInfo& device = gpu.device;
  if (!gpu.energy_j || !device.used_by_job) return std::nullopt;
  if (!*device.used_by_job) return Measurement{0, kByShare};
  // A MIG instance has only the figure of its whole board.
  if (device.mig_index) return std::nullopt;
  if (!gpu.is_shared) return Measurement{gpu.energy_j->value, kWholeGpu};
  const auto& job = gpu.metrics[Metric::job_utilization_pct];
  const auto& all = gpu.metrics[Metric::utilization_pct];
  if (!job || job->covered_s == 0 || !all || all->mean == 0) return std::nullopt;
  return Measurement{gpu.energy_j->value * std::min(1.0, job->mean / all->mean), kByShare};
}

std::optional<double> total_energy_j(const std::vector<const GpuSummary*>& gpus) {
  std::optional<double> total_j;
  std::map<std::string, double> by_board_j;
  for (const GpuSummary* gpu : gpus) {
    if (!gpu->energy_j) return std::nullopt;
    double new_j = gpu->energy_j->value;
    const DeviceInfo& device = gpu->device;
    std::string board = device.parent_uuid.empty() ? device.uuid : device.parent_uuid;
    // An export knows an instance's board only by its index.
    if (device.mig_index && device.index && device.parent_uuid.empty())
      board = device.host_or(gpu->host) + "/" + std::to_string(*device.index);
    if (!board.empty()) {
      double& board_j = by_board_j[board];
      new_j = std::max(0.0, new_j - board_j);
      board_j += new_j;
    }
    total_j = total_j.value_or(0) + new_j;
  }
  return total_j;
}

std::optional<Measurement> total_job_energy_j(const std::vector<const GpuSummary*>& gpus) {
  std::optional<Measurement> total;
  for (const GpuSummary* gpu : gpus) {
    if (!gpu->job_energy_j) return std::nullopt;
    if (!total) total = Measurement{0, kWholeGpu};
    total->value += gpu->job_energy_j->value;
    if (gpu->job_energy_j->method == kByShare) total->method = kByShare;
  }
  return total;
}

}  // namespace gputape::analysis
