#include "analysis/diagnosis/spinning/effort.hpp"

#include "analysis/diagnosis/timeline/quantile.hpp"

namespace gputape::analysis {
namespace {

constexpr std::array kGaugeMetrics{Metric::sm_active_pct, Metric::memory_busy_pct, Metric::power_w};
constexpr std::array kGauges{Effort::sm, Effort::memory, Effort::power};

// Near the top, as work may be a small part of the time, and under it, for a spike.
std::optional<double> peak_of(const GpuTimeline& gpu, Metric metric) {
  const Buckets& curve = gpu.curves[metric];
  std::vector<double> peaks;
  for (const TimeRange when : windows_of(gpu.recorded, std::max<Millis>(1000, curve.bucket_ms()))) {
    if (const auto part = curve.over(when)) peaks.push_back(part->highest);
  }
  if (peaks.empty()) return std::nullopt;
  const double peak = quantile(peaks, 0.99);
  // A counter that never leaves 0 does not work.
  return peak > 0 ? std::optional(peak) : std::nullopt;
}

}  // namespace

Effort Effort::beyond(const Effort& peer, double extra_busy) const {
  Effort extra;
  for (const Gauge gauge : kGauges) {
    if (by[gauge] && peer.by[gauge]) extra.by[gauge] = (*by[gauge] - *peer.by[gauge]) / extra_busy;
  }
  return extra;
}

std::optional<double> resting_power_w(const GpuTimeline& gpu, Metric source) {
  std::vector<double> when_idle_w;
  for (const TimeRange pause : gpu.pauses) {
    // Power trails the load by up to a second, and leads utilization.
    const TimeRange settled{pause.from_ms + kShortestPauseMs, pause.to_ms - kShortestPauseMs / 2};
    if (settled.length_ms() == 0) continue;
    if (const auto power_w = gpu.mean(source, settled)) when_idle_w.push_back(*power_w);
  }
  return when_idle_w.empty() ? std::nullopt : std::optional(median(when_idle_w));
}

// A card rests at 70 W with no context and at 120 W with one, so its peers' pauses between steps
// can say more than its own before the job. If none ever paused, the lowest reading must do.
std::vector<EffortScale> scales_of(const Gpus& team) {
  std::map<std::string, double> rests_w;  // by model
  std::map<std::string, double> lowests_w;
  for (const GpuTimeline* gpu : team) {
    const std::string& model = gpu->device.name;
    if (const auto rest_w = resting_power_w(*gpu))
      rests_w[model] = std::max(rests_w[model], *rest_w);
    if (const auto lowest_w = gpu->lowest(Metric::power_w, gpu->recorded)) {
      double& least_w = lowests_w.try_emplace(model, *lowest_w).first->second;
      least_w = std::min(least_w, *lowest_w);
    }
  }
  rests_w.merge(lowests_w);
  std::vector<EffortScale> scales;
  scales.reserve(team.size());
  for (const GpuTimeline* gpu : team) scales.emplace_back(*gpu, rests_w[gpu->device.name]);
  return scales;
}

EffortScale::EffortScale(const GpuTimeline& gpu, double rest_w)
    : gpu_(&gpu), rest_w_(rest_w), limit_w_(gpu.highest(Metric::power_limit_w, gpu.recorded)) {
  for (const Effort::Gauge gauge : kGauges) peak_.by[gauge] = peak_of(gpu, kGaugeMetrics[gauge]);
  if (peak_.by[Effort::power]) *peak_.by[Effort::power] -= rest_w_;
}

bool EffortScale::has_gauge() const {
  return std::any_of(peak_.by.begin(), peak_.by.end(), [](auto& peak) { return peak.has_value(); });
}

Effort EffortScale::effort_in(TimeRange when) const {
  Effort effort;
  for (const Effort::Gauge gauge : kGauges) {
    if (peak_.by[gauge]) effort.by[gauge] = gpu_->mean(kGaugeMetrics[gauge], when);
  }
  if (effort.by[Effort::power]) *effort.by[Effort::power] -= rest_w_;
  return effort;
}

Exertion EffortScale::judge_by(Effort::Gauge gauge, double level) const {
  using enum Exertion;
  const double peak = peak_.by[gauge].value_or(0);
  const auto between = [&](double most_spinning, double least_working) {
    return level > least_working ? working : level <= most_spinning ? spinning : light;
  };
  // NCCL keeps up to a quarter of the SMs active while it waits, and moves no memory.
  if (gauge == Effort::sm) return between(std::min(26.0, 0.4 * peak), 30);
  if (gauge == Effort::memory) return between(peak >= 10 ? 2 : -HUGE_VAL, std::max(3.0, peak / 5));
  if (peak >= rest_w_ / 2) return between(0.25 * peak, 0.45 * peak);
  // Its power never moved much, so only the card's limit gives it a scale.
  constexpr double kLargeLimitW = 800;
  return rest_w_ + level >= limit_w_.value_or(kLargeLimitW) / 2 ? working : unknown;
}

Exertion EffortScale::judge(const Effort& effort) const {
  Exertion all = Exertion::unknown;
  for (const Effort::Gauge gauge : kGauges) {
    if (!effort.by[gauge]) continue;
    const Exertion one = judge_by(gauge, *effort.by[gauge]);
    if (one == Exertion::working) return one;
    if (one == Exertion::spinning || all == Exertion::unknown) all = one;
  }
  return all;
}

bool EffortScale::is_near_rest(const Effort& effort) const {
  const auto& level_w = effort.by[Effort::power];
  return level_w && rest_w_ + *level_w <= most_workless_w();
}

bool EffortScale::alternates_in(TimeRange when) const {
  const auto power = gpu_->curves[Metric::power_w].over(when);
  return power && peak_.by[Effort::power] &&
         judge_by(Effort::power, power->lowest - rest_w_) == Exertion::spinning &&
         power->highest - rest_w_ >= 0.75 * *peak_.by[Effort::power];
}

}  // namespace gputape::analysis
