// Clocks that power or heat holds down.

#include <fmt/format.h>

#include "analysis/diagnosis/rules/rules.hpp"
#include "analysis/diagnosis/timeline/quantile.hpp"

namespace gputape::analysis {
namespace {

struct Throttling {
  const GpuTimeline* gpu = nullptr;
  bool is_heat = false;
  double share = 0;  // of the time at work
  double seconds = 0;
  std::optional<double> clock_mhz;
  std::optional<double> free_clock_mhz;

  std::optional<double> clock_lost() const {
    if (!free_clock_mhz) return std::nullopt;
    return 1 - *clock_mhz / *free_clock_mhz;
  }
  double lost_s() const { return seconds * clock_lost().value_or(0); }
};

std::optional<Throttling> throttling_of(const DiagnosisInput& run, const GpuTimeline& gpu) {
  const Phases& phases = run.phases_on(gpu);
  const auto share_by = [&](Metric metric) { return gpu.sure_mean(metric, phases.active); };
  Throttling found{&gpu, false, 0, phases.time_s[Phase::throttled], {}, {}};
  found.is_heat = share_by(Metric::thermal_throttled_pct) > 0 &&
                  share_by(Metric::thermal_throttled_pct) >= share_by(Metric::power_throttled_pct);
  found.share = found.seconds / phases.busy_s();
  if (!(found.share >= 0.1) || found.seconds < 3) return std::nullopt;

  std::vector<double> held_mhz;
  for (const TimeRange when : seconds_of(run, phases.active)) {
    const auto clock = gpu.mean(Metric::sm_clock_mhz, when);
    if (clock && throttled_share(gpu, when) >= std::min(found.share, 0.5))
      held_mhz.push_back(*clock);
  }
  if (!held_mhz.empty()) found.clock_mhz = median(held_mhz);
  for (const TimeRange when : seconds_of(run, {gpu.recorded})) {
    const auto clock = gpu.highest(Metric::sm_clock_mhz, when);
    // A flag is of the moment before its reading, and a clock holds after it.
    const bool is_free = throttled_share(gpu, {when.from_ms - 1000, when.to_ms + 1000}) < 0.99;
    if (found.clock_mhz && clock >= found.clock_mhz && (is_free || clock > found.clock_mhz))
      found.free_clock_mhz = std::max(clock, found.free_clock_mhz);
  }
  // Many cards touch their power cap under any heavy load, and lose little by it.
  const auto lost = found.clock_lost();
  const bool matters = lost ? *lost >= 0.1 || (found.is_heat && *lost >= 0.05) : found.share >= 0.5;
  return matters ? std::optional(found) : std::nullopt;
}

// A card that works at the limit it was built for loses nothing that could be had.
enum class ClockLimit : std::uint8_t { by_design, unknown, lowered, braked };

ClockLimit limit_of(const GpuTimeline& gpu, const Phases& phases) {
  const auto limit_w = gpu.lowest(Metric::power_limit_w, phases.work);
  if (!limit_w) return ClockLimit::unknown;
  const auto default_w = gpu.device.default_power_limit_w;
  if (*limit_w < 0.99 * default_w.value_or(*gpu.highest(Metric::power_limit_w, gpu.recorded)))
    return ClockLimit::lowered;
  const auto drawn_w = gpu.highest(Metric::power_w, phases.work);
  if (drawn_w && *drawn_w < 0.6 * *limit_w) return ClockLimit::braked;
  return default_w ? ClockLimit::by_design : ClockLimit::unknown;
}

std::string throttling_advice(const Throttling& found, ClockLimit limit) {
  const GpuTimeline& gpu = *found.gpu;
  if (found.is_heat) return "Have the fans and the room's cooling checked, or use another GPU.";
  if (limit == ClockLimit::by_design)
    return "That is the card's default limit, so it is working as designed.";
  if (limit == ClockLimit::braked)
    return "The card drew far less than its limit, so have the power supply and cables checked.";
  if (limit == ClockLimit::lowered) {
    const double usual_w = gpu.device.default_power_limit_w.value_or(
        *gpu.highest(Metric::power_limit_w, gpu.recorded));
    return fmt::format("The limit has been lowered from {:.0f} W; an administrator can raise it.",
                       usual_w);
  }
  return fmt::format(
      "See whether the limit is below the card's default ({}); an "
      "administrator can raise it. At the default, the card is working as designed.",
      toolkit_of(gpu.device).power_command);
}

}  // namespace

std::optional<Finding> find_throttled(const DiagnosisInput& run) {
  Gpus gpus;
  Gpus by_heat;
  Gpus by_power;
  std::optional<Throttling> worst;
  std::optional<double> lost_s;
  const auto limit = [&](const Throttling& of) {
    return limit_of(*of.gpu, run.phases_on(*of.gpu));
  };
  const auto is_fault = [&](const Throttling& of) {
    return of.is_heat || limit(of) >= ClockLimit::lowered;
  };
  for (const GpuTimeline* gpu : run.working_gpus()) {
    const auto found = throttling_of(run, *gpu);
    if (!found) continue;
    gpus.push_back(gpu);
    (found->is_heat ? by_heat : by_power).push_back(gpu);
    if (found->clock_lost() && is_fault(*found)) lost_s = lost_s.value_or(0) + found->lost_s();
    if (!worst ||
        std::pair(is_fault(*found), found->lost_s()) > std::pair(is_fault(*worst), worst->lost_s()))
      worst = found;
  }
  if (!worst) return std::nullopt;
  const GpuTimeline& gpu = *worst->gpu;
  const auto lost = worst->clock_lost();
  const auto limit_w = gpu.lowest(Metric::power_limit_w, gpu.recorded);
  const auto heat_c = gpu.highest(Metric::temperature_c, gpu.recorded);
  const Gpus& alike = worst->is_heat ? by_heat : by_power;
  const Gpus& others = worst->is_heat ? by_power : by_heat;
  std::string message =
      fmt::format("{} held down the clocks of {} for {} of the working time",
                  worst->is_heat ? "Heat" : "The power limit", names_of(alike),
                  (alike.size() > 1 ? "up to " : "") + percent_text(worst->share));
  message += lost ? fmt::format(", by {}: {:.0f} MHz instead of {:.0f}.", percent_text(*lost),
                                *worst->clock_mhz, *worst->free_clock_mhz)
                  : "; no unthrottled clock was read, so the loss is unknown.";
  if (!others.empty())
    message += fmt::format(" On {} the cause was {}.", names_of(others),
                           worst->is_heat ? "the power limit" : "heat");
  return Finding{"throttled",
                 is_fault(*worst) ? Severity::trouble : Severity::hint,
                 positions_of(gpus),
                 lost_s,
                 message,
                 throttling_advice(*worst, limit(*worst)),
                 {{"cause", worst->is_heat ? "heat" : "power"},
                  {"throttled_pct", 100 * worst->share},
                  {"clock_lost_pct", lost ? std::optional(100 * *lost) : lost},
                  {"sm_clock_mhz", worst->clock_mhz},
                  {"unthrottled_sm_clock_mhz", worst->free_clock_mhz},
                  {"power_limit_w", limit_w},
                  {"default_power_limit_w", gpu.device.default_power_limit_w},
                  {"temperature_c", heat_c}}};
}

}  // namespace gputape::analysis
