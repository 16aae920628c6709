// Says which rules lack what they go by.

#include "analysis/diagnosis/rules/rules.hpp"

namespace gputape {

std::vector<Unchecked> unchecked_rules(const Case& run, const std::vector<Finding>& found,
                                       bool is_judged) {
  Gpus gpus = run.gpus_at(run.used_gpus());
  if (gpus.empty()) {
    for (const GpuTimeline& gpu : run.timeline.gpus) gpus.push_back(&gpu);
  }
  const auto any = [&](auto test) { return std::any_of(gpus.begin(), gpus.end(), test); };
  const auto has = [&](Metric metric) {
    return any(
        [&](const GpuTimeline* gpu) { return gpu->mean(metric, gpu->recorded).has_value(); });
  };
  const bool has_job = !run.timeline.jobs.empty();
  const bool has_steps = !run.activity.ranks.empty();
  const std::string source = run.tapes.facts(0).header.is_imported() ? "the log" : "the tape";

  std::vector<Unchecked> unchecked;
  // The first reason that holds for a kind is the one given.
  const auto add = [&](bool holds, const std::string& reason,
                       std::initializer_list<std::string_view> kinds) {
    for (const std::string_view kind : kinds) {
      const auto is_it = [&](const Unchecked& of) { return of.kind == kind; };
      const bool needs_peers =
          kind == "imbalance" || kind == "straggler" || kind == "stray_context";
      const bool applies = !needs_peers || gpus.size() > 1 || run.activity.ranks.size() > 1;
      if (holds && applies && finding_of(found, kind) == nullptr &&
          std::none_of(unchecked.begin(), unchecked.end(), is_it)) {
        unchecked.push_back({kind, reason});
      }
    }
  };
  for (const std::string_view kind : kFindingKinds)
    add(!is_judged, "the run is under 10 s", {kind});
  add(!has_job, source + " does not show a job",
      {"input_bound", "host_bound", "slow_start", "shared_gpu", "stray_context"});
  add(!has(Metric::utilization_pct), source + " has no utilization",
      {"gpu_waiting", "input_bound", "host_bound", "gpu_unused", "imbalance", "slow_start",
       "periodic_stall", "throttled", "shared_gpu", "low_sm_activity", "memory_headroom"});
  add(any([](const GpuTimeline* gpu) { return is_sparse(*gpu); }), "the readings are too far apart",
      {"gpu_waiting", "periodic_stall", "imbalance", "straggler"});
  add(!has_steps, "the job marks no steps", {"input_bound", "host_bound"});
  add(!has_steps && !has(Metric::utilization_pct), source + " has no utilization",
      {"hang", "straggler"});
  add(!has_steps && !has(Metric::power_w), source + " has no power", {"hang"});
  add(!has_steps && !any([&](auto* gpu) { return run.doubts[gpu->position].can_tell; }),
      source + " has no power", {"straggler"});
  add(!run.can_tell_throttling,
      source + (has(Metric::sm_clock_mhz) ? " has no power" : " has no clocks"), {"throttled"});
  add(!has(Metric::sm_active_pct), source + " has no SM activity", {"low_sm_activity"});
  const auto is_listed = [](const GpuTimeline* gpu) {
    return gpu->device.job_memory_method == JobMemoryMethod::process;
  };
  add(!any(is_listed), "the job's processes cannot be told from others",
      {"shared_gpu", "stray_context"});
  add(!has(Metric::memory_used_mib) && !has(Metric::job_memory_mib), source + " has no memory",
      {"memory_growth", "memory_headroom"});
  const auto has_few_readings = [](const GpuTimeline* gpu) {
    return gpu->recorded.length_ms() < 12 * gpu->curves[Metric::memory_used_mib].interval_ms();
  };
  add(any(has_few_readings), source + " has too few readings", {"memory_growth"});
  add(!has(Metric::memory_total_mib) && !has(Metric::memory_free_mib),
      source + " has no size of the memory", {"memory_headroom"});
  return unchecked;
}

}  // namespace gputape
