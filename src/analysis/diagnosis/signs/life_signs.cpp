#include "analysis/diagnosis/signs/life_signs.hpp"

namespace gputape::analysis {
namespace {

Periods life_of(const GpuTimeline& gpu) {
  const bool is_shared = gpu.is_shared(gpu.recorded);
  const bool has_own = is_shared && gpu.curves[Metric::job_utilization_pct].has_values();
  const Metric whole = gpu.curves[Metric::utilization_pct].has_values() ? Metric::utilization_pct
                                                                        : Metric::sm_active_pct;
  const Buckets& curve = gpu.curves[whole];
  // A desktop never quite rests.
  const double rest_pct = is_shared ? kIdlePct : 0.5;
  Periods busy;
  Periods read;
  for (size_t i = 0; i < curve.size(); ++i) {
    const auto bucket = curve[i];
    if (!bucket) continue;
    const TimeRange when = curve.range_of(i);
    read.push_back(when);
    const bool is_anothers = has_own && gpu.highest(Metric::job_utilization_pct, when) == 0;
    if (bucket->highest > rest_pct && !is_anothers) busy.push_back(when);
  }
  for (const TimeRange unread : without({gpu.recorded}, unite(std::move(read), 1))) {
    if (unread.length_ms() > 3000 + 2 * curve.interval_ms()) busy.push_back(unread);
  }
  return unite(std::move(busy), 1);
}

std::optional<double> rate_of(const JobTimeline& job, Metric metric, TimeRange when) {
  const auto rate = job.curves[metric].over(when);
  return rate ? std::optional(rate->mean) : std::nullopt;
}

}  // namespace

Periods gpu_life_of(const DiagnosisInput& run, const Timeline& timeline) {
  Periods life;
  for (const size_t position : run.team.gpus) {
    // A spin is known only to a window.
    const Millis blur_ms = 2000 + run.timeline.bucket_ms;
    Periods spins = run.timeline.gpus[position].spins;
    for (TimeRange& spin : spins) spin.to_ms += blur_ms;
    append(life, without(life_of(timeline.gpus[position]), unite(std::move(spins))));
  }
  return unite(std::move(life));
}

std::optional<double> cores_wanted(const JobTimeline& job, TimeRange when) {
  const auto cores = rate_of(job, Metric::job_cpu_s, when);
  if (!cores) return std::nullopt;
  // Threads that only wake to look can queue for far longer than they run.
  return *cores + std::min(rate_of(job, Metric::job_cpu_wait_s, when).value_or(0), 5 * *cores);
}

bool moves_any_data(const JobTimeline& job, TimeRange when) {
  constexpr double kTrickleMibPerS = 0.05;
  constexpr double kFillingMibPerS = 0.5;
  for (const Metric metric : {Metric::job_read_mib, Metric::job_write_mib,
                              Metric::job_disk_read_mib, Metric::job_disk_write_mib}) {
    if (rate_of(job, metric, when) >= kTrickleMibPerS) return true;
  }
  // What comes from a socket or a mapped file is in no such counter.
  const Millis middle_ms = when.from_ms + when.length_ms() / 2;
  const auto earlier = job.curves[Metric::job_rss_mib].over({when.from_ms, middle_ms});
  const auto later = job.curves[Metric::job_rss_mib].over({middle_ms, when.to_ms});
  if (!earlier || !later) return false;
  // A single high reading is no growth.
  const auto next = job.curves[Metric::job_rss_mib].over({when.to_ms, when.to_ms + 3000});
  const double kept_mib = next ? std::min<double>(later->mean, next->mean) : later->mean;
  return kept_mib - earlier->mean >= kFillingMibPerS * to_seconds(when.length_ms()) / 2;
}

}  // namespace gputape::analysis
