// GPUs that were there for the job, and did nothing for it.

#include <fmt/format.h>

#include "analysis/diagnosis/rules/blame.hpp"
#include "analysis/diagnosis/rules/culprits.hpp"
#include "analysis/diagnosis/rules/rules.hpp"

namespace gputape::analysis {
namespace {

// A job that runs on one vendor's GPUs cannot take another's.
bool is_free(const DiagnosisInput& run, const GpuTimeline& gpu) {
  return !gpu.is_used() && stayed_idle(gpu) && !gpu.is_shared(gpu.recorded) &&
         &toolkit_of(gpu.device) == &run.toolkit();
}

bool has_unread_gpus(const DiagnosisInput& run) {
  for (size_t tape = 0; tape < run.tapes.size(); ++tape) {
    const auto& events = run.tapes.facts(tape).events;
    if (std::any_of(events.begin(), events.end(),
                    [](auto& of) { return of.kind == kUnreadVendor; }))
      return true;
  }
  return false;
}

Finding unused_finding(const Gpus& gpus, Severity severity, const std::string& reason,
                       std::string message, std::string advice) {
  double idle_s = 0;
  for (const GpuTimeline* gpu : gpus) idle_s += to_seconds(gpu->recorded.length_ms());
  return {"gpu_unused",
          severity,
          positions_of(gpus),
          gpus.empty() ? std::nullopt : std::optional(idle_s),
          std::move(message),
          std::move(advice),
          {{"count", static_cast<double>(gpus.size())}, {"reason", reason}}};
}

// The time after the last work of any of the job's GPUs.
std::optional<Finding> left_idle(const DiagnosisInput& run) {
  const auto gpus = run.working_gpus();
  if (gpus.empty() || run.hang || run.is_serving) return std::nullopt;
  TimeRange tail = run.timeline.range;
  for (const GpuTimeline* gpu : gpus) {
    const Phases& phases = run.phases_on(*gpu);
    if (phases.time_s[Phase::unknown] > 0.05 * phases.time_s.total()) return std::nullopt;
    tail.from_ms = std::max(tail.from_ms, phases.work.to_ms);
  }
  const double share = to_seconds(tail.length_ms()) / to_seconds(run.timeline.range.length_ms());
  if (tail.length_ms() < 30'000 || share < 0.25) return std::nullopt;
  const Culprits late = waited_for_in(run, {tail});
  Finding finding = unused_finding(
      gpus, Severity::trouble, "idle",
      fmt::format("The job left {} idle for its last {}, which is {} of the run.{}", names_of(gpus),
                  time_text(tail.length_ms()), percent_text(share),
                  waiting_sentence(run, late, {tail})),
      "Move what it does then, such as uploads or work on the CPU, to a job that holds no GPU, or "
      "overlap it with the GPU's work.");
  finding.at_stake_gpu_s = to_seconds(tail.length_ms()) * static_cast<double>(gpus.size());
  finding.evidence.emplace_back("idle_pct", 100 * share);
  finding.waited_for = late;
  const std::string advice = finding.advice;
  add_blame(finding, run, blame_for(run, gpus, {tail}));
  finding.advice = advice;
  return finding;
}

// A log does not say whose the GPUs were.
std::optional<Finding> idle_in_log(const DiagnosisInput& run) {
  Gpus idle = run.gpus_at(run.used_gpus());
  std::erase_if(idle, [](const GpuTimeline* gpu) { return !stayed_idle(*gpu); });
  if (idle.empty()) return std::nullopt;
  return unused_finding(idle, Severity::hint, "free",
                        fmt::format("Almost no work was done on {} in {}.", names_of(idle),
                                    time_text(run.timeline.range.length_ms())),
                        "If a job was meant to run there, check that its model is moved there.");
}

// The job may be a client of a server, whose GPU is not the job's.
std::optional<Finding> left_to_others(const DiagnosisInput& run, Gpus gpus) {
  std::erase_if(gpus, [](const GpuTimeline* gpu) {
    return !gpu->is_shared(gpu->recorded) || !(gpu->work_pct({gpu->recorded}) > kCopyingPct);
  });
  if (gpus.empty()) return std::nullopt;
  Finding finding = unused_finding(
      gpus, Severity::hint, "others_busy",
      fmt::format("The job itself used no GPU in {}, while another process kept {} busy.",
                  time_text(run.timeline.range.length_ms()), names_of(gpus)),
      "If the job is a client of that process, record the server with `gputape run`, or the whole "
      "machine with `gputape record`.");
  finding.at_stake_gpu_s.reset();
  return finding;
}

// It may well have worked before, so nothing says that its model is in the wrong place.
std::optional<Finding> idle_since_attaching(const DiagnosisInput& run, const Gpus& held) {
  if (held.empty() || run.hang) return std::nullopt;
  return unused_finding(
      held, Severity::hint, "idle",
      fmt::format("The job held memory on {}, and did no work there in the {} that were recorded.",
                  names_of(held), time_text(run.timeline.range.length_ms())),
      "`gputape stacks PID` shows where the job is. To find out whether it hangs, attach for 5 "
      "min, or give a shorter --hang-after.");
}

}  // namespace

Gpus spare_gpus(const DiagnosisInput& run) {
  Gpus spare;
  for (const GpuTimeline& gpu : run.timeline.gpus) {
    if (gpu.is_given && is_free(run, gpu)) spare.push_back(&gpu);
  }
  return spare;
}

std::optional<Finding> find_gpu_unused(const DiagnosisInput& run) {
  if (run.timeline.jobs.empty()) return run.is_serving ? std::nullopt : idle_in_log(run);
  // A job may use them outside a part of its run.
  const TimeRange range = run.timeline.range;
  if (!range.holds(run.tapes.span())) return std::nullopt;
  Gpus all;
  Gpus held;
  Gpus free;
  for (const GpuTimeline& gpu : run.timeline.gpus) {
    all.push_back(&gpu);
    // A server holds its memory while it waits for requests.
    if (gpu.device.used_by_job == true && stayed_idle(gpu) && !run.is_serving) held.push_back(&gpu);
    if (is_free(run, gpu)) free.push_back(&gpu);
  }
  const size_t used = run.used_gpus().size();
  auto spare = spare_gpus(run);
  if ((used == 0 || !held.empty()) && run.is_attached()) return idle_since_attaching(run, held);
  // One that hung before any work never had the chance.
  if (used == held.size() && (run.is_unfinished() || all.empty() || run.hang)) return std::nullopt;
  if (used == 0) {
    // Where the job cannot be seen, a busy GPU may be its own.
    const auto is_idle_or_known = [](const GpuTimeline* gpu) {
      return stayed_idle(*gpu) || gpu->is_shared(gpu->recorded) || gpu->device.is_asleep() ||
             gpu->highest(Metric::utilization_pct, gpu->recorded).value_or(100) <= kPausedPct;
    };
    if (has_unread_gpus(run) || !std::all_of(all.begin(), all.end(), is_idle_or_known))
      return std::nullopt;
    if (auto finding = left_to_others(run, all)) return finding;
    return unused_finding(
        !spare.empty() ? spare : free, Severity::trouble, "no_gpu_used",
        fmt::format("The job used no GPU in {}.", time_text(range.length_ms())),
        fmt::format(
            "If it was meant to, check that its framework is a {} build "
            "(torch.cuda.is_available()) "
            "and that the model is moved to the GPU. Work in another container is not seen.",
            run.toolkit().platform));
  }
  if (!held.empty()) {
    spare.insert(spare.begin(), held.begin(), held.end());
    return unused_finding(
        spare, Severity::trouble, "memory_only",
        fmt::format("The job held memory on {} but did almost no work there.", names_of(held)),
        used == held.size()
            ? "Check that both the model and its inputs are moved to the GPU."
            : fmt::format("Give each GPU a rank, or hide those that the job does not need with {}.",
                          run.toolkit().choosing_variable));
  }
  if (!spare.empty()) {
    return unused_finding(spare, Severity::trouble, "given",
                          fmt::format("The job was given {} and never used {}.", names_of(spare),
                                      spare.size() > 1 ? "them" : "it"),
                          run.is_serving
                              ? "Ask for fewer GPUs, or have the server use them all."
                              : "Ask for fewer GPUs, or start a rank on each, as torchrun does.");
  }
  if (auto finding = left_idle(run)) return finding;
  // Where others use some of the GPUs, the free ones are not the job's to take.
  if (free.empty() || run.is_serving || used + free.size() < all.size()) return std::nullopt;
  return unused_finding(free, Severity::hint, "free",
                        fmt::format("Nobody used {}.", names_of(free)),
                        "If the machine is yours alone, a rank on each GPU would finish sooner.");
}

}  // namespace gputape::analysis
