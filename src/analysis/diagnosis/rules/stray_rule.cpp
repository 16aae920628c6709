// Ranks that also opened a context on another rank's GPU.

#include <fmt/format.h>

#include "analysis/diagnosis/rules/rules.hpp"
#include "base/units.hpp"

namespace gputape::analysis {

std::optional<Finding> find_stray_context(const DiagnosisInput& run) {
  if (run.timeline.jobs.empty() || run.team.gpus.size() < 2) return std::nullopt;
  Gpus gpus;
  size_t count = 0;
  double held_mib = 0;
  for (const GpuTimeline* gpu : run.team_gpus()) {
    const auto& holders = run.holders()[gpu->position];
    if (!holders) continue;
    bool has_owner = false;
    std::vector<std::int64_t> strays_mib;
    for (const auto& [pid, process] : *holders) {
      if (!process.in_job || !(process.memory_mib > 0)) continue;
      const auto own =
          main_gpu_of(run.holders(), run.tapes, run.tapes.gpus()[gpu->position].host, pid);
      has_owner |= own == gpu->position;
      if (own && own != gpu->position) strays_mib.push_back(*process.memory_mib);
    }
    if (!has_owner || strays_mib.empty()) continue;
    gpus.push_back(gpu);
    count += strays_mib.size();
    for (const std::int64_t mib : strays_mib) held_mib += static_cast<double>(mib);
  }
  if (gpus.empty()) return std::nullopt;
  return Finding{
      "stray_context",
      Severity::hint,
      positions_of(gpus),
      std::nullopt,
      fmt::format("{} of the job's processes that work on other GPUs also held a context on {}, "
                  "with {} in all.",
                  count, names_of(gpus), format_mib(held_mib)),
      fmt::format("Call torch.cuda.set_device(local_rank) before anything else uses {}, and load "
                  "checkpoints "
                  "with map_location.",
                  run.toolkit().runtime),
      {{"count", static_cast<double>(count)}, {"memory_mib", held_mib}}};
}

}  // namespace gputape::analysis
