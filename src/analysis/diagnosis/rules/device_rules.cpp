// Findings about what a busy GPU does not give the job: turns, and SMs.

#include <fmt/format.h>

#include "analysis/diagnosis/rules/rules.hpp"

namespace gputape::analysis {
namespace {

struct Sharing {
  const GpuTimeline* gpu = nullptr;
  double present = 0;              // the share of the job's time with others on the GPU
  std::optional<double> others_s;  // their work in that time
  double seconds = 0;
};

std::optional<Sharing> sharing_of(const DiagnosisInput& run, const GpuTimeline& gpu) {
  if (!gpu.is_shared(gpu.recorded)) return std::nullopt;
  Sharing found{&gpu, 0, {}, 0};
  for (const TimeRange when : seconds_of(run, run.phases_on(gpu).active)) {
    if (gpu.highest(Metric::job_memory_mib, when) == 0) continue;
    const double length_s = to_seconds(when.length_ms());
    const double present = std::min(1.0, gpu.mean(Metric::other_processes, when).value_or(0));
    const auto all_pct = gpu.mean(Metric::utilization_pct, when);
    const auto own_pct = gpu.mean(Metric::job_utilization_pct, when);
    found.seconds += length_s;
    found.present += present * length_s;
    if (all_pct && own_pct)
      found.others_s =
          found.others_s.value_or(0) + present * (*all_pct - *own_pct) / 100 * length_s;
  }
  if (found.seconds < 5) return std::nullopt;
  found.present /= found.seconds;
  // Where their work cannot be read, a GPU that rested with them on it speaks for them.
  const auto rests_with_others = [&](TimeRange pause) {
    return pause.length_ms() >= kShortestPauseMs && gpu.mean(Metric::other_processes, pause) >= 0.9;
  };
  const bool matters =
      found.others_s ? *found.others_s >= 0.05 * found.seconds
                     : found.present >= 0.25 &&
                           std::none_of(gpu.pauses.begin(), gpu.pauses.end(), rests_with_others);
  return matters ? std::optional(found) : std::nullopt;
}

struct ChipUse {
  const GpuTimeline* gpu = nullptr;
  double utilization_pct = 0;
  double sm_pct = 0;
  std::optional<double> tensor_pct;
};

std::optional<ChipUse> chip_use_of(const DiagnosisInput& run, const GpuTimeline& gpu) {
  const Periods& active = run.phases_on(gpu).active;
  const auto utilization_pct = gpu.work_pct(active);
  const auto sm_pct = gpu.sure_mean(Metric::sm_active_pct, active);
  // A counter that never leaves 0 while kernels run does not work.
  if (!utilization_pct || !sm_pct || gpu.highest(Metric::sm_active_pct, gpu.recorded) == 0)
    return {};
  return ChipUse{&gpu, *utilization_pct, *sm_pct, gpu.sure_mean(Metric::tensor_active_pct, active)};
}

}  // namespace

std::optional<Finding> find_shared_gpu(const DiagnosisInput& run) {
  Gpus gpus;
  std::optional<Sharing> worst;
  std::optional<double> others_s;
  for (const GpuTimeline* gpu : run.working_gpus()) {
    const auto found = sharing_of(run, *gpu);
    if (!found) continue;
    gpus.push_back(gpu);
    if (found->others_s) others_s = others_s.value_or(0) + *found->others_s;
    if (!worst || found->others_s > worst->others_s) worst = found;
  }
  if (!worst) return std::nullopt;
  const auto others_pct =
      worst->others_s ? std::optional(100 * *worst->others_s / worst->seconds) : std::nullopt;
  return Finding{
      "shared_gpu",
      others_pct ? Severity::trouble : Severity::hint,
      positions_of(gpus),
      others_s,
      fmt::format("Other processes were on {} for {} of the job's time there{}", names_of(gpus),
                  percent_text(worst->present),
                  others_pct
                      ? fmt::format(", and took {:.0f}% of that time for their work.", *others_pct)
                      : "; how much they computed is unknown."),
      fmt::format("Sharing the GPU may have slowed this run. `gputape status` shows who is using "
                  "it; choose a free GPU with {}.",
                  run.toolkit().choosing_variable),
      {{"shared_pct", 100 * worst->present}, {"others_utilization_pct", others_pct}}};
}

std::optional<Finding> find_low_sm_activity(const DiagnosisInput& run) {
  // By the GPU that does best: those that only wait for it are an imbalance.
  std::optional<ChipUse> best;
  double busy_s = 0;
  const auto gpus = run.working_gpus();
  for (const GpuTimeline* gpu : gpus) {
    const auto use = chip_use_of(run, *gpu);
    if (use && (!best || use->sm_pct > best->sm_pct)) best = use;
    busy_s += run.phases_on(*gpu).busy_s();
  }
  if (!best || best->utilization_pct < 70) return std::nullopt;
  const double filled = best->sm_pct / best->utilization_pct;
  const bool has_few_sms = filled < 0.3;
  if (!has_few_sms && best->tensor_pct.value_or(100) >= 1) return std::nullopt;
  const std::string utilization =
      fmt::format("Utilization was {:.0f}%, but", best->utilization_pct);
  return Finding{
      "low_sm_activity",
      has_few_sms ? Severity::trouble : Severity::hint,
      positions_of(gpus),
      has_few_sms ? std::optional(busy_s * (1 - filled)) : std::nullopt,
      has_few_sms
          ? fmt::format("{} only {:.0f}% of the SMs were at work: the kernels are too small "
                        "to fill the GPU, or they wait on communication.",
                        utilization, best->sm_pct)
          : utilization + " the tensor cores were not used.",
      has_few_sms ? "Use larger batches, fuse small kernels with torch.compile, or run several "
                    "jobs on this GPU."
                  : "If the work is matrix products, use bfloat16 (torch.autocast) or TF32 "
                    "(torch.set_float32_matmul_precision).",
      {{"cause", has_few_sms ? "few_sms" : "no_tensor_cores"},
       {"utilization_pct", best->utilization_pct},
       {"sm_active_pct", best->sm_pct},
       {"tensor_active_pct", best->tensor_pct}}};
}

}  // namespace gputape::analysis
