// A job that is alive and gets nowhere: its steps stop, or its GPUs spin.

#include <fmt/format.h>

#include "analysis/diagnosis/quantile.hpp"
#include "analysis/diagnosis/rules.hpp"

namespace gputape {
namespace {

constexpr Millis kShortestHangMs = 30'000;
// Compiling, or evaluating on the CPU, can take this long.
constexpr Millis kShortestBusyHangMs = 300'000;

struct Spin {
  TimeRange when;
  double power_w = 0;
  std::optional<double> working_power_w;
};

// The last stretch at 100% and level power, if no more than a shutdown comes after it.
std::optional<Spin> last_level_stretch(const Timeline& timeline, const GpuTimeline& gpu) {
  constexpr Millis kLongestShutdownMs = 20'000;
  const Periods windows = windows_of(gpu.recorded, std::max<Millis>(2000, timeline.bucket_ms));
  std::optional<Spin> spin;
  for (auto when = windows.rbegin(); when != windows.rend(); ++when) {
    const auto power_w = gpu.sure_mean(Metric::power_w, {*when});
    const bool is_full = power_w && gpu.sure_mean(Metric::utilization_pct, {*when}) >= 98;
    const bool is_level = is_full && spin &&
                          std::abs(*power_w - spin->power_w) <= 15 + 0.15 * spin->power_w &&
                          gpu.highest(Metric::power_w, *when) <= 30 + 1.5 * spin->power_w;
    if (is_level) {
      spin->when.from_ms = when->from_ms;
      spin->power_w = gpu.mean(Metric::power_w, spin->when).value_or(*power_w);
    } else if (gpu.recorded.to_ms - when->to_ms > kLongestShutdownMs + timeline.bucket_ms) {
      break;
    } else {
      spin = is_full ? std::optional(Spin{*when, *power_w, {}}) : std::nullopt;
    }
  }
  return spin && spin->when.length_ms() >= kShortestHangMs ? spin : std::nullopt;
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

std::optional<Spin> spin_of(const Case& run, const GpuTimeline& gpu) {
  auto spin = last_level_stretch(run.timeline, gpu);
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

// Work on a GPU moves its power, or draws what work drew before.
bool shows_life(const Timeline& timeline, const GpuTimeline& gpu, TimeRange when) {
  const TimeRange inside{when.from_ms + when.length_ms() / 6, when.to_ms - when.length_ms() / 6};
  const auto busy_pct = gpu.sure_mean(Metric::utilization_pct, {inside});
  if (gpu.mean(Metric::job_utilization_pct, inside).value_or(100) <= kIdlePct) return false;
  if (!busy_pct) return gpu.mean(Metric::sm_active_pct, inside).value_or(0) > kIdlePct;
  if (*busy_pct <= kIdlePct) return false;
  const auto power = gpu.traces[Metric::power_w].over(inside);
  const auto limit_w = gpu.highest(Metric::power_limit_w, inside);
  if (!power || !limit_w || power->mean >= 0.95 * *limit_w) return true;
  const auto working_w = working_power_before(timeline, gpu, when.from_ms);
  return power->mean >= 0.65 * working_w.value_or(0) ||
         power->highest - power->lowest > 0.01 * power->mean;
}

// When no process made a mark, if that is far longer than any other pause.
std::optional<Rhythm::Silence> common_silence(const Activity& activity) {
  std::optional<Rhythm::Silence> common;
  Millis usual_ms = 0;
  for (const RankSteps& rank : activity.ranks) {
    const Rhythm::Silence& own = rank.rhythm.longest_silence();
    const TimeRange shared = common ? own.when.within(common->when) : own.when;
    if (!common || own.place > common->place) common = own;
    common->when = shared;
    usual_ms = std::max(usual_ms, rank.rhythm.next_longest_silence_ms());
  }
  const bool is_long =
      common && common->when.length_ms() >= std::max(kShortestHangMs, 5 * usual_ms);
  return is_long ? common : std::nullopt;
}

bool has_stepped_in(const Activity& activity, TimeRange when) {
  const auto is_stepping = [&](const RankSteps& rank) {
    const bool is_silent =
        rank.rhythm.longest_silence().when.within(when).length_ms() > when.length_ms() / 2;
    return !is_silent && rank.rhythm.steps_begun() > 3;
  };
  return std::any_of(activity.ranks.begin(), activity.ranks.end(), is_stepping);
}

bool moves_data(const Timeline& timeline, TimeRange when) {
  constexpr double kMovingMibPerS = 0.5;
  const TimeRange settled{when.from_ms + when.length_ms() / 6, when.to_ms};
  for (const Metric metric :
       {Metric::job_read_mib, Metric::job_write_mib, Metric::job_disk_read_mib}) {
    if (timeline.job_rate(metric, {settled}) >= kMovingMibPerS) return true;
  }
  return false;
}

bool is_telling(const Case& run, const Rhythm::Silence& silence, bool has_passed) {
  const bool is_computing = run.timeline.job_rate(Metric::job_cpu_s, {silence.when}) >= 0.3;
  // What follows the last step may be any other work.
  if (silence.place == Rhythm::Place::between_steps && (is_computing || run.has_succeeded()))
    return false;
  const bool is_doubtful = is_computing || has_passed;
  return !is_doubtful || silence.when.length_ms() >= kShortestBusyHangMs;
}

Finding describe_hang(const Case& run, const Hang& hang,
                      const std::optional<Rhythm::Silence>& silence,
                      const std::vector<const GpuTimeline*>& spinning,
                      const std::optional<Spin>& spin) {
  using Place = Rhythm::Place;
  const std::string length = time_text(hang.when.length_ms());
  const Place place = silence ? silence->place : Place::between_steps;
  std::string message;
  if (silence) {
    message = fmt::format("Steps stopped for {}, {} step {}{}.", length,
                          place == Place::in_step   ? "inside"
                          : place == Place::in_wait ? "waiting for data after"
                                                    : "after",
                          silence->steps_before, hang.has_passed ? ", and then went on" : "");
  }
  if (spin) {
    message += fmt::format("{}Utilization of {} sat at 100% for {} with power flat at {:.0f} W",
                           silence ? " " : "", names_of(spinning), length, spin->power_w);
    message += spin->working_power_w
                   ? fmt::format(", where work drew {:.0f} W.", *spin->working_power_w)
                   : ".";
  }
  const std::vector<size_t> used = run.used_gpus();
  return {"hang",
          Severity::trouble,
          spin ? positions_of(spinning) : used,
          to_seconds(hang.when.length_ms()) * static_cast<double>(used.size()),
          message,
          std::string(spin ? "GPUs spin like this in a collective that a rank never joins. "
                      : place == Place::in_wait ? "A loader's worker may be dead or deadlocked. "
                                                : "") +
              "`py-spy dump --pid PID` shows where each process is stuck.",
          {{"start_s", to_seconds(hang.when.from_ms)},
           {"duration_s", to_seconds(hang.when.length_ms())},
           {"steps_before",
            silence ? std::optional(static_cast<double>(silence->steps_before)) : std::nullopt},
           {"power_w", spin ? std::optional(spin->power_w) : std::nullopt},
           {"working_power_w", spin ? spin->working_power_w : std::nullopt}}};
}

}  // namespace

std::optional<Hang> find_hang(const Case& run) {
  std::vector<const GpuTimeline*> spinning;
  std::vector<const GpuTimeline*> others;
  std::optional<Spin> spin;
  for (const size_t position : run.used_gpus()) {
    const GpuTimeline& gpu = run.timeline.gpus[position];
    const auto own = spin_of(run, gpu);
    (own ? spinning : others).push_back(&gpu);
    if (own && (!spin || own->when.length_ms() > spin->when.length_ms())) spin = own;
  }
  auto silence = common_silence(run.activity);
  if (spin && has_stepped_in(run.activity, spin->when)) return std::nullopt;
  if (spin && silence && silence->when.within(spin->when).length_ms() == 0) silence.reset();
  if (!spin && !silence) return std::nullopt;

  Hang hang{silence ? silence->when : spin->when, {}, false};
  hang.has_passed = std::any_of(
      run.activity.ranks.begin(), run.activity.ranks.end(),
      [&](const RankSteps& rank) { return !spin && rank.last_begin_ms >= hang.when.to_ms; });
  const auto is_alive = [&](const GpuTimeline* gpu) {
    return shows_life(run.timeline, *gpu, hang.when);
  };
  if (std::any_of(others.begin(), others.end(), is_alive) || moves_data(run.timeline, hang.when) ||
      (!spin && !is_telling(run, *silence, hang.has_passed))) {
    return std::nullopt;
  }
  hang.finding = describe_hang(run, hang, silence, spinning, spin);
  return hang;
}

}  // namespace gputape
