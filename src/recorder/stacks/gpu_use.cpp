#include "recorder/stacks/gpu_use.hpp"

namespace gputape::recorder {

bool seems_to_wait(const PerMetric<std::optional<double>>& latest) {
  const auto& utilization_pct = latest[Metric::utilization_pct];
  // A MIG instance has only this, which is low even at work.
  if (!utilization_pct) return latest[Metric::sm_active_pct].value_or(100) < 10;
  if (*utilization_pct < 85) return true;
  if (const auto& memory_pct = latest[Metric::memory_busy_pct]) return *memory_pct <= 2;
  const auto& power_w = latest[Metric::power_w];
  return power_w && *power_w < 0.3 * latest[Metric::power_limit_w].value_or(0);
}

GpuUse gpu_use_of(Sampler& sampler) {
  GpuUse use;
  bool is_on_any = false;
  std::optional<bool> do_all_wait;
  for (BackendSampler& backend : sampler.backends()) {
    for (const DeviceSampler& device : backend.devices()) {
      if (!device.is_recorded() || !device.is_answering()) continue;
      const bool waits = seems_to_wait(device.latest());
      do_all_wait = do_all_wait.value_or(true) && waits;
      if (!device.holds_job()) continue;
      is_on_any = true;
      use.waits |= waits;
      for (const GpuProcess& process : device.processes()) {
        if (process.in_job) use.pids.push_back(process.pid);
      }
    }
  }
  // The job is still starting, or the driver hides it.
  if (!is_on_any) use.waits = do_all_wait.value_or(false);
  return use;
}

}  // namespace gputape::recorder
