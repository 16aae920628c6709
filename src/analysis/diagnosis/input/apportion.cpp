// Divides a GPU's time and energy among its phases, a bucket at a time.

#include "analysis/diagnosis/input/phases.hpp"
#include "analysis/diagnosis/spinning/effort.hpp"

namespace gputape::analysis {
namespace {

double energy_in(const GpuTimeline& gpu, TimeRange when, Metric source) {
  const auto part = gpu.curves[source].over(when);
  return part ? part->mean * part->covered_ms / 1000 : 0;
}

struct BucketTime {
  ByPhase all_s;
  ByPhase spinning_s;
};

BucketTime time_in(const GpuTimeline& gpu, const Phases& phases, TimeRange when) {
  const double length_s = to_seconds(when.length_ms());
  const double read_s = std::min(length_s, gpu.read_s(when));
  // A short gap within a pause counts with it.
  const auto within_s = [&](const Periods& periods) {
    return to_seconds(length_within(periods, when));
  };
  const double spins_s = within_s(gpu.spins);
  const double seen_s = std::clamp(within_s(gpu.pauses) + spins_s, read_s, length_s);
  const double seen = seen_s / length_s;
  BucketTime time;
  ByPhase& all_s = time.all_s;
  all_s[Phase::unknown] = length_s - seen_s;
  all_s[Phase::startup] = seen * within_s({phases.startup});
  all_s[Phase::tail] = seen * within_s({phases.tail});
  all_s[Phase::idle] = seen * within_s(phases.idle);
  const double active_s = seen * within_s(phases.active);
  const double busy_s = std::min(active_s, gpu.work_pct({when}).value_or(0) / 100 * read_s);
  all_s[Phase::waiting] = active_s - busy_s;
  all_s[Phase::throttled] = busy_s * throttled_share(gpu, when);
  all_s[Phase::working] = busy_s - all_s[Phase::throttled];

  // To spin before or after the work is to be idle for another's sake.
  double left_s = std::max(spins_s, gpu.spinning_s(when));
  for (const Phase phase : {Phase::idle, Phase::waiting, Phase::startup, Phase::tail}) {
    const double part_s = std::min(left_s, all_s[phase]);
    const Phase counted = phase == Phase::waiting ? phase : Phase::idle;
    left_s -= part_s;
    all_s[phase] -= part_s;
    all_s[counted] += part_s;
    time.spinning_s[counted] += part_s;
  }
  return time;
}

// A card draws far more with the job's context than before it. So the least that it drew in a pause
// within the work comes first, even if none of those was long enough for its power to settle.
std::optional<double> waiting_power_w(const GpuTimeline& gpu, const Phases& phases, Metric source) {
  const auto resting_w = resting_power_w(gpu, source);
  std::optional<double> least_w;
  for (const TimeRange pause : phases.pauses) {
    const auto lowest_w = gpu.lowest(Metric::power_w, pause);
    if (lowest_w && (!least_w || lowest_w < least_w)) least_w = lowest_w;
  }
  if (least_w && (!resting_w || source == Metric::energy_j)) return std::max(least_w, resting_w);
  return resting_w ? resting_w : gpu.lowest(Metric::power_w, gpu.recorded);
}

// Energy shows work sooner than utilization does, so some of it falls into an idle bucket.
bool borders_on_work(const GpuTimeline& gpu, const Phases& phases, TimeRange when) {
  constexpr Millis kLongestLeadMs = 300;
  const TimeRange around{when.from_ms - kLongestLeadMs / 3, when.to_ms + kLongestLeadMs};
  return length_within(phases.active, around) > 0 && gpu.work_pct({around}) > 0;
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
  // Waits are briefer than the sensors can follow, so they are taken to draw what idling does.
  const auto idle_w = waiting_power_w(gpu, phases, source);
  const Buckets& buckets = gpu.curves[Metric::utilization_pct];
  for (size_t i = 0; i < buckets.size(); ++i) {
    const TimeRange when = buckets.range_of(i).within(gpu.recorded);
    if (when.length_ms() == 0) continue;
    const auto [time_s, spinning_s] = time_in(gpu, phases, when);
    phases.time_s.add(time_s);
    phases.spinning.time_s.add(spinning_s);

    const double length_s = to_seconds(when.length_ms());
    const double mean_w = energy_in(gpu, when, source) / length_s;
    const double busy_s = time_s[Phase::working] + time_s[Phase::throttled];
    const double resting_s = length_s - busy_s - time_s[Phase::unknown];
    const bool has_work = busy_s > 0 || (has_counter && borders_on_work(gpu, phases, when));
    const double resting_w = has_work ? std::min(mean_w, idle_w.value_or(mean_w)) : mean_w;
    const double further_j = (mean_w - resting_w) * resting_s;
    const double busy_w = busy_s > 0 ? mean_w + further_j / busy_s : 0;
    if (busy_s == 0) {
      phases.energy_j[throttled_share(gpu, when) > 0.5 ? Phase::throttled : Phase::working] +=
          further_j;
    }
    phases.spinning.energy_j += resting_w * spinning_s.total();
    for (const PhaseInfo& of : kPhases) {
      const double power_w = of.is_wasted                 ? resting_w
                             : of.phase == Phase::unknown ? mean_w
                                                          : busy_w;
      phases.energy_j[of.phase] += power_w * time_s[of.phase];
    }
  }
}

}  // namespace gputape::analysis
