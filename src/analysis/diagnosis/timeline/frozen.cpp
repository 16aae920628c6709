#include "analysis/diagnosis/timeline/frozen.hpp"

#include <fmt/format.h>

#include "base/units.hpp"

namespace gputape::analysis {
namespace {

constexpr Millis kShortestFreezeMs = 8000;
// Fewer can be the same by chance.
constexpr Millis kFewestReadings = 20;
// Sensors trail each other by up to a second or two.
constexpr Millis kSensorLagMs = 2000;

struct Plateau {
  TimeRange when;
  double value = 0;
};

std::vector<Plateau> plateaus_of(const Buckets& curve) {
  std::vector<Plateau> found;
  std::optional<Plateau> open;
  for (size_t i = 0; i <= curve.size(); ++i) {
    const auto bucket = i < curve.size() ? curve[i] : std::nullopt;
    const bool is_flat = bucket && bucket->lowest == bucket->highest;
    if (open && is_flat && bucket->lowest == open->value) {
      open->when.to_ms = curve.range_of(i).to_ms;
      continue;
    }
    if (open && open->when.length_ms() >= kShortestFreezeMs) found.push_back(*open);
    open = is_flat ? std::optional(Plateau{curve.range_of(i), bucket->lowest}) : std::nullopt;
  }
  return found;
}

struct Swing {
  double lowest = 0;
  double highest = 0;

  double size() const { return highest - lowest; }
};

// Of means over 2 s, which the beat between steps and sampling cannot move much.
std::optional<Swing> swing_of(const Timeline& timeline, const GpuTimeline& gpu, Metric metric,
                              TimeRange when) {
  const Millis window_ms = std::max(kSensorLagMs, timeline.bucket_ms);
  std::optional<Swing> swing;
  for (const TimeRange window :
       windows_of({when.from_ms + window_ms, when.to_ms - window_ms}, window_ms)) {
    const auto mean = gpu.sure_mean(metric, {window});
    if (!mean) continue;
    swing = swing ? Swing{std::min(swing->lowest, *mean), std::max(swing->highest, *mean)}
                  : Swing{*mean, *mean};
  }
  return swing;
}

// The other sensor that gives it away, if one does.
std::optional<Metric> witness_against(const Timeline& timeline, const GpuTimeline& gpu,
                                      Metric metric, const Plateau& plateau) {
  const auto swing = [&](Metric other) { return swing_of(timeline, gpu, other, plateau.when); };
  const auto mean = [&](Metric other) {
    return gpu.sure_mean(
        other, {{plateau.when.from_ms + kSensorLagMs, plateau.when.to_ms - kSensorLagMs}});
  };
  if (metric == Metric::power_w) {
    const double counted_w = mean(Metric::energy_j).value_or(0);
    if (counted_w > 0 && std::abs(counted_w - plateau.value) > 20 + 0.2 * counted_w)
      return Metric::energy_j;
  }
  if (metric == Metric::utilization_pct) {
    for (const Metric part : {Metric::job_utilization_pct, Metric::sm_active_pct}) {
      if (mean(part) > plateau.value + 15) return part;
    }
    // Kernels that run all the time can draw any power.
    const auto power = plateau.value < 90 ? swing(Metric::power_w) : std::nullopt;
    if (!power) return std::nullopt;
    const auto limit_w = gpu.highest(Metric::power_limit_w, timeline.range);
    const bool has_moved = limit_w ? power->size() > 0.35 * *limit_w
                                   : power->size() > 100 && power->highest > 2 * power->lowest;
    const bool is_hot_idle = plateau.value <= kIdlePct && limit_w && power->lowest > 0.5 * *limit_w;
    return has_moved || is_hot_idle ? std::optional(Metric::power_w) : std::nullopt;
  }
  if (const auto busy = swing(Metric::utilization_pct)) {
    // A spinning kernel can leave the SMs at rest, and a power cap can hold power still.
    if (metric == Metric::sm_active_pct && plateau.value == 0) return std::nullopt;
    return busy->size() >= 40 ? std::optional(Metric::utilization_pct) : std::nullopt;
  }
  const auto heat = metric == Metric::power_w ? swing(Metric::temperature_c) : std::nullopt;
  return heat && heat->size() >= 10 ? std::optional(Metric::temperature_c) : std::nullopt;
}

}  // namespace

std::vector<FrozenSensor> void_frozen_sensors(Timeline& timeline) {
  std::vector<FrozenSensor> frozen;
  for (GpuTimeline& gpu : timeline.gpus) {
    // Power comes first, as it is a witness against utilization.
    for (const Metric metric : {Metric::power_w, Metric::utilization_pct, Metric::sm_active_pct}) {
      for (const Plateau& plateau : plateaus_of(gpu.curves[metric])) {
        if (plateau.when.length_ms() < kFewestReadings * gpu.curves[metric].interval_ms()) continue;
        const auto witness = witness_against(timeline, gpu, metric, plateau);
        if (!witness) continue;
        gpu.curves[metric].erase(plateau.when);
        if (metric == Metric::utilization_pct) gpu.pauses = without(gpu.pauses, {plateau.when});
        frozen.push_back({gpu.position, metric, plateau.when,
                          fmt::format("{} of {} stayed at {:g} for {}, which {} contradicts: the "
                                      "sensor seems frozen, so do not trust its figures",
                                      info(metric).name, gpu.name, plateau.value,
                                      format_duration(to_seconds(plateau.when.length_ms())),
                                      info(*witness).name)});
      }
    }
  }
  return frozen;
}

}  // namespace gputape::analysis
