#include "analysis/diagnosis/signs/hang_signs.hpp"

#include "analysis/diagnosis/timeline/quantile.hpp"

namespace gputape::analysis {
namespace {

// What may come after a hang.
Millis shutdown_ms_of(const DiagnosisInput& run, const GpuTimeline& gpu) {
  constexpr Millis kLongestShutdownMs = 20'000;
  if (is_going_on(run)) return 0;
  const Millis stopped_ms = hang_stopped_ms(run, run.tapes).value_or(gpu.recorded.to_ms);
  return kLongestShutdownMs + std::max<Millis>(0, gpu.recorded.to_ms - stopped_ms);
}

// The last stretch at 100% and level power, if no more than a shutdown comes after it.
std::optional<Spin> last_level_stretch(const Timeline& timeline, const GpuTimeline& gpu,
                                       Millis least_ms, Millis shutdown_ms) {
  const Periods windows = windows_of(gpu.recorded, std::max<Millis>(2000, timeline.bucket_ms));
  std::optional<Spin> spin;
  for (auto when = windows.rbegin(); when != windows.rend(); ++when) {
    const auto power_w = gpu.sure_mean(Metric::power_w, {*when});
    const bool is_full = power_w && gpu.sure_mean(Metric::utilization_pct, {*when}) >= 98;
    const bool is_level = is_full && spin &&
                          std::abs(*power_w - *spin->power_w) <= 15 + 0.15 * *spin->power_w &&
                          gpu.highest(Metric::power_w, *when) <= 30 + 1.5 * *spin->power_w;
    if (is_level) {
      spin->when.from_ms = when->from_ms;
      spin->power_w = gpu.mean(Metric::power_w, spin->when).value_or(*power_w);
    } else if (gpu.recorded.to_ms - when->to_ms > shutdown_ms + timeline.bucket_ms ||
               (spin && spin->when.length_ms() >= least_ms)) {
      break;
    } else {
      spin = is_full ? std::optional(Spin{*when, power_w, {}}) : std::nullopt;
    }
  }
  return spin && spin->when.length_ms() >= least_ms ? spin : std::nullopt;
}

std::optional<double> working_power_before(const Timeline& timeline, const GpuTimeline& gpu,
                                           Millis time_ms) {
  std::vector<double> peaks_w;
  const Millis window_ms = std::max<Millis>(1000, timeline.bucket_ms);
  for (const TimeRange when :
       windows_of({gpu.recorded.from_ms, time_ms - 2 * window_ms}, window_ms)) {
    const auto power_w = gpu.highest(Metric::power_w, when);
    if (power_w && gpu.mean(Metric::utilization_pct, when) >= 25) peaks_w.push_back(*power_w);
  }
  if (peaks_w.size() < 2) return std::nullopt;
  return quantile(peaks_w, 0.75);
}

std::optional<Spin> spin_by_power(const DiagnosisInput& run, const GpuTimeline& gpu,
                                  const Patience& patience) {
  auto spin = last_level_stretch(run.timeline, gpu, patience.short_ms, shutdown_ms_of(run, gpu));
  if (!spin || gpu.mean(Metric::job_utilization_pct, spin->when).value_or(100) < 50) return {};
  const auto memory_busy_pct = gpu.sure_mean(Metric::memory_busy_pct, {spin->when});
  const bool is_still = memory_busy_pct && *memory_busy_pct <= 3;
  spin->working_power_w = working_power_before(run.timeline, gpu, spin->when.from_ms);
  if (spin->working_power_w) {
    // Real work that is light on power, such as decoding, keeps the memory busy.
    const double low = is_still ? 0.65 : memory_busy_pct ? 0.25 : 0.4;
    return spin->power_w <= low * *spin->working_power_w ? spin : std::nullopt;
  }
  // Ranks often hang in their first collective, with no work to compare with.
  const auto limit_w = gpu.highest(Metric::power_limit_w, spin->when);
  const bool is_low = is_still && limit_w && spin->power_w <= 0.35 * *limit_w;
  return is_low && !run.has_succeeded() ? spin : std::nullopt;
}

// Without power: it goes from work to exactly 100%, its memory stops moving, and the card cools.
std::optional<Spin> spin_by_heat(const DiagnosisInput& run, const GpuTimeline& gpu,
                                 const Patience& patience) {
  const Millis cooling_ms = std::min<Millis>(patience.long_ms, 300'000);
  const Millis shutdown_ms = shutdown_ms_of(run, gpu);
  const Buckets& busy = gpu.curves[Metric::utilization_pct];
  TimeRange pinned{0, -1};
  for (size_t i = busy.size(); i-- > 0;) {
    const TimeRange when = busy.range_of(i);
    if (busy[i] && busy[i]->lowest >= 99) {
      pinned = {when.from_ms, pinned.empty() ? when.to_ms : pinned.to_ms};
    } else if (gpu.recorded.to_ms - when.to_ms <= shutdown_ms) {
      pinned = {0, -1};
    } else if (busy[i] || pinned.empty()) {
      break;
    }
  }
  if (pinned.length_ms() < patience.long_ms) return std::nullopt;
  const Millis blur_ms = 2 * std::max(busy.bucket_ms(), gpu.interval_ms());
  const TimeRange before{pinned.from_ms - blur_ms - 30'000, pinned.from_ms};
  const TimeRange cooled =
      pinned.within({pinned.from_ms + cooling_ms / 2, pinned.from_ms + 4 * cooling_ms + blur_ms});
  const TimeRange settled{pinned.from_ms + blur_ms, pinned.to_ms - blur_ms};
  const auto hot_c = gpu.highest(Metric::temperature_c, before);
  const auto cool_c = gpu.mean(Metric::temperature_c, cooled);
  const bool is_still = gpu.lowest(Metric::memory_used_mib, settled) ==
                            gpu.highest(Metric::memory_used_mib, settled) &&
                        gpu.mean(Metric::memory_busy_pct, settled).value_or(0) <= 3;
  if (!hot_c || !cool_c || *hot_c - *cool_c < 8 || !is_still ||
      !(gpu.mean(Metric::utilization_pct, before) >= 25)) {
    return std::nullopt;
  }
  return Spin{pinned, {}, {}, *hot_c - *cool_c};
}

}  // namespace

std::optional<Spin> final_spin_of(const DiagnosisInput& run, const GpuTimeline& gpu,
                                  const Patience& patience) {
  const auto spin = gpu.mean(Metric::power_w, gpu.recorded) ? spin_by_power(run, gpu, patience)
                                                            : spin_by_heat(run, gpu, patience);
  if (patience.is_given) return spin;
  // The job has come out of such a wait before.
  const auto is_precedent = [&](TimeRange earlier) {
    return earlier.to_ms < spin->when.from_ms && 3 * earlier.length_ms() > spin->when.length_ms();
  };
  return spin && std::none_of(gpu.spins.begin(), gpu.spins.end(), is_precedent) ? spin
                                                                                : std::nullopt;
}

bool shows_life(const Timeline& timeline, const GpuTimeline& gpu, TimeRange when) {
  const TimeRange inside{when.from_ms + when.length_ms() / 6, when.to_ms - when.length_ms() / 6};
  const auto busy_pct = gpu.sure_mean(Metric::utilization_pct, {inside});
  if (gpu.mean(Metric::job_utilization_pct, inside).value_or(100) <= kIdlePct) return false;
  if (!busy_pct) return gpu.mean(Metric::sm_active_pct, inside).value_or(0) > kIdlePct;
  if (*busy_pct <= kIdlePct) return false;
  const auto power = gpu.curves[Metric::power_w].over(inside);
  const auto limit_w = gpu.highest(Metric::power_limit_w, inside);
  if (!power || !limit_w || power->mean >= 0.95 * *limit_w) return true;
  const auto working_w = working_power_before(timeline, gpu, when.from_ms);
  return power->mean >= 0.65 * working_w.value_or(0) ||
         power->highest - power->lowest > 0.01 * power->mean;
}

}  // namespace gputape::analysis
