// Findings about GPU memory: too little left, or too much.

#include <fmt/format.h>

#include "analysis/diagnosis/rules/rules.hpp"
#include "base/units.hpp"

namespace gputape::analysis {
namespace {

constexpr Millis kShortestGrowthMs = 8000;

struct Growth {
  const GpuTimeline* gpu = nullptr;
  TimeRange when;
  double from_mib = 0;
  double to_mib = 0;
  double mib_per_s = 0;
  std::optional<double> free_mib;
  std::optional<Millis> full_for_ms =
      std::nullopt;            // after it, if it went on until the GPU was full
  bool is_of_tensors = false;  // as the allocator counts them, and not as the driver does

  std::optional<double> full_in_s() const {
    return free_mib ? std::optional(*free_mib / mib_per_s) : std::nullopt;
  }
};

// Up to where the job lets go of its memory for good.
TimeRange time_held(const GpuTimeline& gpu, Metric metric) {
  const Buckets& curve = gpu.curves[metric];
  const double peak_mib = gpu.highest(metric, gpu.recorded).value_or(0);
  TimeRange held{0, -1};
  for (size_t i = 0; i < curve.size(); ++i) {
    const auto bucket = curve[i];
    if (!bucket || bucket->lowest <= 0) continue;
    if (held.empty()) held = curve.range_of(i);
    if (bucket->lowest >= peak_mib / 2) held.to_ms = curve.range_of(i).to_ms;
  }
  return held;
}

int new_peaks_in(const Buckets& curve, TimeRange when) {
  int count = 0;
  std::optional<double> peak;
  for (size_t i = 0; i < curve.size(); ++i) {
    const auto bucket = curve[i];
    if (!bucket || !when.holds(curve.range_of(i)) || bucket->highest <= peak) continue;
    count += peak ? 1 : 0;
    peak = bucket->highest;
  }
  return count;
}

// A leak rises in nearly every part. A cache that fills, or a jump, does not.
std::optional<Growth> growth_in(const GpuTimeline& gpu, Metric metric, TimeRange when) {
  constexpr Millis kParts = 8;
  const Periods parts = windows_of(when, when.length_ms() / kParts);
  std::vector<double> means_mib;
  std::vector<double> floors_mib;
  for (const TimeRange part : parts) {
    const auto mean_mib = gpu.sure_mean(metric, {part});
    if (!mean_mib) return std::nullopt;
    means_mib.push_back(*mean_mib);
    floors_mib.push_back(*gpu.lowest(metric, part));
  }
  const double least_mib =
      std::max(128.0, 0.005 * gpu.highest(Metric::memory_total_mib, when).value_or(0));
  const auto is_steady = [&](const std::vector<double>& levels_mib) {
    const double rise_mib = levels_mib.back() - levels_mib.front();
    int flat_parts = 0;
    for (size_t i = 1; i < levels_mib.size(); ++i) {
      const double step_mib = levels_mib[i] - levels_mib[i - 1];
      if (step_mib > 0.4 * rise_mib || step_mib < -0.1 * rise_mib) return false;
      flat_parts += step_mib < 0.02 * rise_mib ? 1 : 0;
    }
    const double late_rise_mib = levels_mib.back() - levels_mib[levels_mib.size() - 4];
    return rise_mib >= least_mib && flat_parts <= 1 && late_rise_mib >= 0.27 * rise_mib;
  };
  const auto& levels_mib = is_steady(means_mib) ? means_mib : floors_mib;
  // Means spread a jump over two parts, so three jumps can pass for a slope.
  if (!is_steady(levels_mib) || new_peaks_in(gpu.curves[metric], when) < 5) return std::nullopt;

  Growth growth{&gpu, when, floors_mib.front(), *gpu.highest(metric, parts.back()), 0, {}};
  // One tooth of a saw.
  const TimeRange before = when.shifted(-when.length_ms()).within(gpu.recorded);
  if (gpu.highest(metric, before) >= levels_mib.back()) return std::nullopt;
  growth.mib_per_s = (levels_mib.back() - levels_mib.front()) /
                     to_seconds(parts.back().from_ms - parts.front().from_ms);
  growth.free_mib = gpu.least_free_mib(parts.back());
  return growth;
}

// An allocator that meets the ceiling frees its cache and goes on, so a leak can end in a plateau.
std::optional<Growth> growth_to_full(const GpuTimeline& gpu, Metric metric, TimeRange held) {
  const auto used_mib = gpu.highest(Metric::memory_used_mib, held);
  const auto free_mib = gpu.least_free_mib(held);
  if (!used_mib || !free_mib || *free_mib > 0.03 * (*used_mib + *free_mib)) return std::nullopt;
  const Buckets& curve = gpu.curves[metric];
  const double peak_mib = *gpu.highest(metric, held);
  size_t first = 0;
  while (!curve[first] || curve[first]->highest < 0.99 * peak_mib) ++first;
  const TimeRange full{curve.range_of(first).to_ms, held.to_ms};
  if (!(gpu.mean(metric, full) >= 0.97 * peak_mib)) return std::nullopt;
  // A model that is loading rises too, before any work.
  TimeRange climb{held.from_ms, full.from_ms};
  for (size_t i = 0;
       i <= first && !(gpu.highest(Metric::utilization_pct, {held.from_ms, climb.from_ms}) >= 30);
       ++i)
    climb.from_ms = curve.range_of(i).to_ms;
  for (Millis length_ms = climb.length_ms() - gpu.interval_ms(); length_ms >= kShortestGrowthMs;
       length_ms = length_ms * 5 / 6) {
    auto growth = growth_in(gpu, metric, {full.from_ms - length_ms, full.from_ms});
    if (!growth) continue;
    growth->full_for_ms = full.length_ms();
    return growth;
  }
  return std::nullopt;
}

// In a log, a job that dies of its leak may be started again.
std::optional<Growth> growth_of_earlier_job(const DiagnosisInput& run, const GpuTimeline& gpu,
                                            Metric metric) {
  const Periods& tenures = run.phases_on(gpu).held;
  if (tenures.size() < 2) return std::nullopt;
  for (const TimeRange held : tenures) {
    const TimeRange when{held.from_ms + held.length_ms() / 10, held.to_ms - run.timeline.bucket_ms};
    if (when.length_ms() < kShortestGrowthMs || !(gpu.mean(Metric::utilization_pct, when) >= 25))
      continue;
    const auto growth = growth_in(gpu, metric, when);
    if (growth && growth->free_mib && *growth->free_mib <= 0.03 * growth->to_mib) return growth;
  }
  return std::nullopt;
}

std::optional<Growth> growth_by(const DiagnosisInput& run, const GpuTimeline& gpu,
                                std::optional<Metric> metric) {
  if (!metric) return std::nullopt;
  const TimeRange held = time_held(gpu, *metric);
  const TimeRange work = run.phases_on(gpu).work;
  std::vector<TimeRange> candidates;
  if (work.length_ms() > 0) candidates.push_back(held.within(work));
  candidates.push_back(held);
  for (const TimeRange all : candidates) {
    for (const Millis tenths : {9, 6, 4, 2}) {
      const TimeRange when{all.to_ms - all.length_ms() * tenths / 10, all.to_ms};
      if (when.length_ms() < (tenths == 9 ? 1 : 2) * kShortestGrowthMs) break;
      // Loading a model is a steady rise too, on a GPU that does little.
      const bool is_at_work = gpu.mean(Metric::utilization_pct, when) >= 25 ||
                              2 * length_within(run.marks.step_periods, when) > when.length_ms();
      const bool has_ended_so = !run.is_unfinished() && !run.timeline.jobs.empty();
      if (!is_at_work && !has_ended_so && when.length_ms() < 300'000) continue;
      if (const auto growth = growth_in(gpu, *metric, when)) return growth;
    }
  }
  if (const auto growth = growth_of_earlier_job(run, gpu, *metric)) return growth;
  return held.empty() ? std::nullopt : growth_to_full(gpu, *metric, held);
}

// Tensors that pile up fill the allocator's cache first, where the driver does not see them.
std::optional<Growth> growth_of(const DiagnosisInput& run, const GpuTimeline& gpu) {
  if (auto growth = growth_by(run, gpu, memory_metric_of(gpu))) return growth;
  if (!gpu.mean(Metric::allocator_allocated_mib, gpu.recorded)) return std::nullopt;
  auto growth = growth_by(run, gpu, Metric::allocator_allocated_mib);
  if (growth) growth->is_of_tensors = true;
  return growth;
}

// Whose memory it is that grows, as far as the allocator's figures tell.
struct Grower {
  std::string part;
  std::string sentence;
  std::string advice =
      "Look for tensors that outlive their step, such as a loss kept without .item() or "
      ".detach(), and for a cache with no limit.";
};

Grower grower_of(const Growth& growth) {
  if (growth.is_of_tensors)
    return {"tensors", " That is of PyTorch's tensors, which so far fit in its cache."};
  const Periods parts = windows_of(growth.when, growth.when.length_ms() / 4);
  const auto rise_mib = [&](Metric metric) -> std::optional<double> {
    const auto first = growth.gpu->mean(metric, parts.front());
    const auto last = growth.gpu->mean(metric, parts.back());
    return first && last ? std::optional(*last - *first) : std::nullopt;
  };
  const auto half_mib = rise_mib(*memory_metric_of(*growth.gpu)).value_or(0) / 2;
  const auto allocated_mib = rise_mib(Metric::allocator_allocated_mib);
  const auto reserved_mib = rise_mib(Metric::allocator_reserved_mib);
  if (!allocated_mib || !reserved_mib) return {};
  if (*allocated_mib >= half_mib / 2) return {"tensors", " PyTorch's tensors grew with it."};
  if (*reserved_mib >= half_mib) {
    return {"cache", " It is PyTorch's cache that grew, and not the tensors that outlive a step.",
            "PyTorch empties its cache before it runs out. Shapes that vary make it grow: pad them "
            "to a few sizes, or set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."};
  }
  return {
      "other", " It is not PyTorch's allocator that grew.",
      "Look at what else takes GPU memory: another library, CUDA graphs, or further processes."};
}

// A slow leak would be far off in whole MiB.
std::string growth_text(double mib) {
  return mib < 10 ? fmt::format("{:.2g} MiB", mib) : format_mib(mib);
}

}  // namespace

std::optional<Metric> memory_metric_of(const GpuTimeline& gpu) {
  if (gpu.mean(Metric::job_memory_mib, gpu.recorded)) return Metric::job_memory_mib;
  if (gpu.is_shared(gpu.recorded)) return std::nullopt;
  return Metric::memory_used_mib;
}

std::optional<Finding> find_memory_growth(const DiagnosisInput& run) {
  constexpr double kWeekS = 7 * 86'400;
  Gpus gpus;
  std::optional<Growth> worst;
  const auto used = run.used_gpus();
  for (const size_t position : used) {
    const auto growth = growth_of(run, run.timeline.gpus[position]);
    if (!growth) continue;
    gpus.push_back(growth->gpu);
    if (!worst || growth->full_in_s().value_or(kWeekS) < worst->full_in_s().value_or(kWeekS))
      worst = growth;
  }
  if (!worst) return std::nullopt;
  const auto full_in_s = worst->full_in_s();
  std::string message = fmt::format(
      "Memory on {} grew steadily for {}, from {} to {}: {} a minute.", worst->gpu->name,
      time_text(worst->when.length_ms()), grouped_digits(worst->from_mib),
      format_mib(worst->to_mib), growth_text(60 * worst->mib_per_s));
  const Grower grower = grower_of(*worst);
  const bool is_cache = grower.part == "cache";
  message += grower.sentence;
  if (worst->full_for_ms) {
    message += fmt::format(" The GPU was then full, and stayed so for {}.",
                           time_text(*worst->full_for_ms));
  } else if (full_in_s && !is_cache) {
    message +=
        fmt::format(" At that rate the GPU would be full in {}.", format_duration(*full_in_s));
  }
  // A cache that fills the last of a GPU is common, and does no harm.
  const bool is_hint = is_cache             ? run.is_unfinished() || run.has_succeeded()
                       : worst->full_for_ms ? worst->from_mib > 0.75 * worst->to_mib
                                            : full_in_s > kWeekS;
  return Finding{"memory_growth",
                 is_hint ? Severity::hint : Severity::trouble,
                 positions_of(gpus),
                 // A job that runs out of memory loses all its work.
                 run.has_succeeded() ? std::nullopt
                                     : std::optional(to_seconds(run.timeline.range.length_ms()) *
                                                     static_cast<double>(used.size())),
                 message,
                 grower.advice,
                 {{"growth_mib_per_min", 60 * worst->mib_per_s},
                  {"from_mib", worst->from_mib},
                  {"to_mib", worst->to_mib},
                  {"duration_s", to_seconds(worst->when.length_ms())},
                  {"free_mib", worst->free_mib},
                  {"full_in_s", worst->full_for_ms ? std::nullopt : full_in_s},
                  {"part", grower.part}},
                 {},
                 !is_cache && full_in_s && *full_in_s <= 3600};
}

std::optional<Finding> find_memory_headroom(const DiagnosisInput& run) {
  // The peak may have come while a GPU was not read.
  for (const size_t position : run.used_gpus()) {
    const GpuTimeline& gpu = run.timeline.gpus[position];
    const auto read = gpu.curves[Metric::memory_used_mib].over(gpu.recorded);
    if (!read || read->covered_ms < 0.95 * static_cast<double>(gpu.recorded.length_ms()) ||
        !run.tapes.time_cut_off(run.tapes.gpus()[position]).within(run.timeline.range).empty()) {
      return std::nullopt;
    }
  }
  const auto gpus = run.working_gpus();
  double peak_mib = 0;
  double capacity_mib = 1;
  for (const GpuTimeline* gpu : gpus) {
    const auto used_mib = gpu->highest(Metric::memory_used_mib, gpu->recorded);
    const auto free_mib = gpu->least_free_mib(gpu->recorded);
    if (!used_mib || !free_mib) return std::nullopt;
    const double total_mib =
        gpu->highest(Metric::memory_total_mib, gpu->recorded).value_or(*used_mib + *free_mib);
    if (*used_mib * capacity_mib < peak_mib * total_mib) continue;
    peak_mib = *used_mib;
    capacity_mib = total_mib;
  }
  const double share = peak_mib / capacity_mib;
  if (peak_mib == 0 || share >= 0.4) return std::nullopt;
  return Finding{"memory_headroom",
                 Severity::hint,
                 positions_of(gpus),
                 std::nullopt,
                 fmt::format("At most {} of {} ({}) was in use{}.", format_mib(peak_mib),
                             format_mib(capacity_mib), percent_text(share),
                             gpus.size() > 1 ? " on any GPU" : ""),
                 "A larger batch would fit, and so would a smaller GPU.",
                 {{"peak_mib", peak_mib}, {"total_mib", capacity_mib}, {"peak_pct", 100 * share}}};
}

}  // namespace gputape::analysis
