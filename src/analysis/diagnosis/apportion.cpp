// Divides a GPU's time and energy among its phases, a bucket at a time.

#include "analysis/diagnosis/phases.hpp"
#include "analysis/diagnosis/quantile.hpp"

namespace gputape {
namespace {

double energy_in(const GpuTimeline& gpu, TimeRange when, Metric source) {
  const auto part = gpu.traces[source].over(when);
  return part ? part->mean * part->covered_ms / 1000 : 0;
}

// Waits are briefer than the sensors can follow, so they are taken to draw what idling does.
std::optional<double> idle_power_w(const GpuTimeline& gpu, Metric source) {
  std::vector<double> when_idle_w;
  for (const TimeRange pause : gpu.pauses) {
    // Power trails the load by up to a second, and leads utilization.
    const TimeRange settled{pause.from_ms + kShortestPauseMs, pause.to_ms - kShortestPauseMs / 2};
    if (settled.length_ms() == 0) continue;
    if (const auto power_w = gpu.mean(source, settled)) when_idle_w.push_back(*power_w);
  }
  if (!when_idle_w.empty()) return median(when_idle_w);
  return gpu.lowest(Metric::power_w, gpu.recorded);
}

ByPhase time_in(const GpuTimeline& gpu, const Phases& phases, TimeRange when) {
  const double length_s = to_seconds(when.length_ms());
  const auto busy = gpu.traces[Metric::utilization_pct].over(when);
  const double seen = busy ? std::min(1.0, busy->covered_ms / 1000 / length_s) : 0;
  ByPhase time_s;
  time_s[Phase::unknown] = (1 - seen) * length_s;
  if (!busy) return time_s;
  time_s[Phase::startup] = seen * to_seconds(phases.startup.within(when).length_ms());
  time_s[Phase::tail] = seen * to_seconds(phases.tail.within(when).length_ms());
  time_s[Phase::idle] = seen * to_seconds(length_within(phases.idle, when));
  const double active_s = seen * to_seconds(length_within(phases.active, when));
  const double busy_s = std::min(active_s, busy->mean / 100 * seen * length_s);
  time_s[Phase::waiting] = active_s - busy_s;
  time_s[Phase::throttled] = busy_s * throttled_share(gpu, when);
  time_s[Phase::working] = busy_s - time_s[Phase::throttled];
  return time_s;
}

}  // namespace

double throttled_share(const GpuTimeline& gpu, TimeRange when) {
  return std::max(gpu.mean(Metric::power_throttled_pct, when).value_or(0),
                  gpu.mean(Metric::thermal_throttled_pct, when).value_or(0)) /
         100;
}

void apportion(const GpuTimeline& gpu, Phases& phases) {
  const bool has_counter = energy_in(gpu, gpu.recorded, Metric::energy_j) > 0;
  const Metric source = has_counter ? Metric::energy_j : Metric::power_w;
  const auto idle_w = idle_power_w(gpu, source);
  const Trace& buckets = gpu.traces[Metric::utilization_pct];
  for (size_t i = 0; i < buckets.size(); ++i) {
    const TimeRange when = buckets.range_of(i).within(gpu.recorded);
    if (when.length_ms() == 0) continue;
    const ByPhase time_s = time_in(gpu, phases, when);
    phases.time_s.add(time_s);

    const double length_s = to_seconds(when.length_ms());
    const double mean_w = energy_in(gpu, when, source) / length_s;
    const double busy_s = time_s[Phase::working] + time_s[Phase::throttled];
    const double resting_s = length_s - busy_s - time_s[Phase::unknown];
    const double resting_w = busy_s > 0 ? std::min(mean_w, idle_w.value_or(mean_w)) : mean_w;
    const double busy_w = busy_s > 0 ? mean_w + (mean_w - resting_w) * resting_s / busy_s : 0;
    for (const PhaseInfo& of : kPhases) {
      const double power_w = of.is_wasted                 ? resting_w
                             : of.phase == Phase::unknown ? mean_w
                                                          : busy_w;
      phases.energy_j[of.phase] += power_w * time_s[of.phase];
    }
  }
}

}  // namespace gputape
