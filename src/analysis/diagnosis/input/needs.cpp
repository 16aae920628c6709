#include "analysis/diagnosis/input/needs.hpp"

#include <algorithm>

#include "analysis/machine/users.hpp"

namespace gputape::analysis {
namespace {

Gpus judged_gpus(const DiagnosisInput& run) {
  Gpus gpus = run.gpus_at(run.used_gpus());
  if (!gpus.empty()) return gpus;
  for (const GpuTimeline& gpu : run.timeline.gpus) gpus.push_back(&gpu);
  return gpus;
}

}  // namespace

std::vector<Lack> lacks_of(const DiagnosisInput& run) {
  const Gpus gpus = judged_gpus(run);
  const auto any = [&](auto test) { return std::any_of(gpus.begin(), gpus.end(), test); };
  const auto has = [&](Metric metric) {
    return any(
        [&](const GpuTimeline* gpu) { return gpu->mean(metric, gpu->recorded).has_value(); });
  };
  const auto is_listed = [](const GpuTimeline* gpu) {
    return gpu->device.job_memory_method == JobMemoryMethod::process;
  };
  const auto has_few_readings = [](const GpuTimeline* gpu) {
    return gpu->recorded.length_ms() < 12 * gpu->curves[Metric::memory_used_mib].interval_ms();
  };
  const bool has_steps = !run.marks.ranks.empty();
  const std::string source = run.tapes.facts(0).header.is_imported() ? "the log" : "the tape";

  const std::string no_power =
      any([](const GpuTimeline* gpu) { return !gpu->device.has_own_power(); })
          ? "the power readings cover more than this GPU"
          : source + " has no power";

  std::vector<Lack> lacks;
  const auto check = [&](Need need, bool is_met, std::string reason) {
    if (!is_met) lacks.push_back({need, std::move(reason)});
  };
  check(Need::job, !run.timeline.jobs.empty(), source + " does not show a job");
  check(Need::start, !run.is_attached(), "the job's start was not recorded");
  check(Need::users, has_usage(run.tapes.facts(run.tapes.size() - 1)),
        "the tape is from an earlier release, which did not record each process's utilization");
  check(Need::utilization, has(Metric::utilization_pct), source + " has no utilization");
  check(Need::dense_readings, !any([](const GpuTimeline* gpu) { return is_sparse(*gpu); }),
        "the readings are too far apart");
  check(Need::steps, has_steps, "the job marks no steps");
  const auto has_waits = [](const RankSteps& rank) { return rank.waits.count() > 0; };
  check(Need::steps, std::any_of(run.marks.ranks.begin(), run.marks.ranks.end(), has_waits),
        "the job marks no waits for data");
  check(Need::steps_or_utilization, has_steps || has(Metric::utilization_pct),
        source + " has no utilization");
  check(Need::steps_or_power, has_steps || has(Metric::power_w), no_power);
  check(Need::steps_or_spinning,
        has_steps || any([&](auto* gpu) { return run.doubts[gpu->position].can_tell; }), no_power);
  check(Need::clocks, run.can_tell_throttling,
        has(Metric::sm_clock_mhz) ? no_power : source + " has no clocks");
  check(Need::sm_activity, has(Metric::sm_active_pct), source + " has no SM activity");
  check(Need::process_list, any(is_listed), "the job's processes cannot be told from others");
  check(Need::memory, has(Metric::memory_used_mib) || has(Metric::job_memory_mib),
        source + " has no memory readings");
  check(Need::many_readings, !any(has_few_readings), source + " has too few readings");
  check(Need::memory_size, has(Metric::memory_total_mib) || has(Metric::memory_free_mib),
        source + " does not give the GPU's total memory");
  check(Need::requests, run.server_load.requests_mean.has_value(),
        "the requests are not known; `run --scrape URL` reads them");
  return lacks;
}

bool has_peers(const DiagnosisInput& run) {
  return judged_gpus(run).size() > 1 || run.marks.ranks.size() > 1;
}

}  // namespace gputape::analysis
