#include "analysis/diagnosis/signs/growth.hpp"

#include <cmath>

namespace gputape::analysis {
namespace {

constexpr Millis kShortestGrowthMs = 8000;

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

struct Rise {
  Millis time_ms = 0;
  double mib = 0;
};

// Each time that the curve passed its highest level so far.
std::vector<Rise> new_peaks_in(const Buckets& curve, TimeRange when) {
  std::vector<Rise> rises;
  std::optional<double> peak;
  for (size_t i = 0; i < curve.size(); ++i) {
    const auto bucket = curve[i];
    if (!bucket || !when.holds(curve.range_of(i)) || bucket->highest <= peak) continue;
    if (peak) rises.push_back({curve.range_of(i).from_ms, bucket->highest - *peak});
    peak = bucket->highest;
  }
  return rises;
}

double least_growth_mib(const GpuTimeline& gpu, TimeRange when) {
  return std::max(128.0, 0.005 * gpu.highest(Metric::memory_total_mib, when).value_or(0));
}

// Small tensors that leak use up the allocator's large blocks, which it replaces one by one. So the
// driver sees equal jumps at an even pace, and none is given back.
std::optional<Growth> stairs_in(const GpuTimeline& gpu, Metric metric, TimeRange when) {
  constexpr double kSlack = 0.1;
  const std::vector<Rise> stairs = new_peaks_in(gpu.curves[metric], when);
  if (stairs.size() < 3 || !(gpu.mean(Metric::utilization_pct, when) >= 25)) return std::nullopt;
  const double stair_mib = stairs.front().mib;
  const double every_s = to_seconds(stairs.back().time_ms - stairs.front().time_ms) /
                         static_cast<double>(stairs.size() - 1);
  const auto from_mib = gpu.lowest(metric, when);
  double level_mib = from_mib.value_or(0);
  if (to_seconds(stairs.front().time_ms - when.from_ms) > (1 + kSlack) * every_s)
    return std::nullopt;
  for (size_t i = 0; i < stairs.size(); ++i) {
    const bool is_last = i + 1 == stairs.size();
    const TimeRange tread{stairs[i].time_ms, is_last ? when.to_ms : stairs[i + 1].time_ms};
    const double late = to_seconds(tread.length_ms()) / every_s - 1;
    level_mib += stairs[i].mib;
    if (std::abs(stairs[i].mib / stair_mib - 1) > kSlack || late > kSlack ||
        (late < -kSlack && !is_last) || !(gpu.mean(metric, tread) >= level_mib - stair_mib / 2)) {
      return std::nullopt;
    }
  }
  const TimeRange before = when.shifted(-when.length_ms()).within(gpu.recorded);
  if (level_mib - *from_mib < least_growth_mib(gpu, when) ||
      gpu.highest(metric, before) >= level_mib) {
    return std::nullopt;
  }
  return Growth{&gpu, when, *from_mib, level_mib, stair_mib / every_s, gpu.least_free_mib(when)};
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
  const double least_mib = least_growth_mib(gpu, when);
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
  if (!is_steady(levels_mib) || new_peaks_in(gpu.curves[metric], when).size() < 5)
    return std::nullopt;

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
      if (const auto growth = stairs_in(gpu, *metric, when)) return growth;
    }
  }
  if (const auto growth = growth_of_earlier_job(run, gpu, *metric)) return growth;
  return held.empty() ? std::nullopt : growth_to_full(gpu, *metric, held);
}

}  // namespace

std::optional<Metric> memory_metric_of(const GpuTimeline& gpu) {
  if (gpu.mean(Metric::job_memory_mib, gpu.recorded)) return Metric::job_memory_mib;
  if (gpu.is_shared(gpu.recorded)) return std::nullopt;
  return Metric::memory_used_mib;
}

// Tensors that pile up fill the allocator's cache first, where the driver does not see them.
std::optional<Growth> growth_of(const DiagnosisInput& run, const GpuTimeline& gpu) {
  if (auto growth = growth_by(run, gpu, memory_metric_of(gpu))) return growth;
  if (!gpu.mean(Metric::allocator_allocated_mib, gpu.recorded)) return std::nullopt;
  auto growth = growth_by(run, gpu, Metric::allocator_allocated_mib);
  if (growth) growth->is_of_tensors = true;
  return growth;
}

}  // namespace gputape::analysis
