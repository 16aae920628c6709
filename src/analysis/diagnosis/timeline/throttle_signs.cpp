#include "analysis/diagnosis/timeline/throttle_signs.hpp"

#include "analysis/diagnosis/timeline/quantile.hpp"

namespace gputape::analysis {
namespace {

constexpr double kHotC = 83;  // where the first cards begin to slow down

// Free work moves its power by several percent. A level that most of it keeps to is imposed.
std::optional<double> plateau_power_w(const GpuTimeline& gpu) {
  const Buckets& power = gpu.curves[Metric::power_w];
  std::vector<double> busy_w;
  for (size_t i = 0; i < power.size(); ++i) {
    if (power[i] && gpu.mean(Metric::utilization_pct, power.range_of(i)) >= 80)
      busy_w.push_back(power[i]->mean);
  }
  // Heat holds power level too.
  if (busy_w.empty() || gpu.highest(Metric::temperature_c, gpu.recorded) >= kHotC) return {};
  const double top_w = quantile(busy_w, 0.95);
  return quantile(busy_w, 0.4) >= 0.98 * top_w ? std::optional(top_w) : std::nullopt;
}

}  // namespace

bool infer_throttling(GpuTimeline& gpu, const Timeline& timeline) {
  const auto is_read = [&](Metric metric) { return gpu.mean(metric, gpu.recorded).has_value(); };
  if (is_read(Metric::power_throttled_pct) || is_read(Metric::thermal_throttled_pct)) return true;
  const auto free_mhz = gpu.highest(Metric::sm_clock_mhz, gpu.recorded);
  if (!free_mhz || !is_read(Metric::power_w)) return false;

  const auto plateau_w = is_read(Metric::power_limit_w) ? std::nullopt : plateau_power_w(gpu);
  const Buckets& power = gpu.curves[Metric::power_w];
  Buckets& capped = gpu.curves[Metric::power_throttled_pct] =
      Buckets(Metric::power_throttled_pct, timeline.range, power.size());
  Buckets& hot = gpu.curves[Metric::thermal_throttled_pct] =
      Buckets(Metric::thermal_throttled_pct, timeline.range, power.size());
  const double most_w = *gpu.highest(Metric::power_w, gpu.recorded);
  for (size_t i = 0; i < power.size(); ++i) {
    const TimeRange when = power.range_of(i);
    const auto clock_mhz = gpu.mean(Metric::sm_clock_mhz, when);
    if (!power[i] || !clock_mhz) continue;
    const auto cap_w = plateau_w ? plateau_w : gpu.mean(Metric::power_limit_w, when);
    const bool is_capped = cap_w && power[i]->mean >= 0.97 * *cap_w &&
                           *clock_mhz <= (plateau_w ? 0.85 : 0.9) * *free_mhz;
    capped.add(when, is_capped ? 100 : 0);
    // Heat takes the power down with the clock, where a cap holds it at the top.
    const bool is_hot = !is_capped && gpu.mean(Metric::temperature_c, when) >= kHotC &&
                        gpu.mean(Metric::utilization_pct, when) >= 80 &&
                        *clock_mhz <= 0.8 * *free_mhz && power[i]->mean <= 0.85 * most_w;
    hot.add(when, is_hot ? 100 : 0);
  }
  return true;
}

}  // namespace gputape::analysis
