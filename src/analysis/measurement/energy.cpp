#include "analysis/measurement/energy.hpp"

#include <cmath>

#include "model/sensors/power.hpp"

namespace gputape::analysis {
namespace {

// What the counter and the readings of power say of one scope.
struct EnergyEvidence {
  explicit EnergyEvidence(const PerMetric<Tally>& tallies)
      : counter(tallies[Metric::energy_j]),
        power(tallies[Metric::power_w]),
        counted_j(from_stored(Metric::energy_j, counter.weighted_sum)),
        read_j(from_stored(Metric::power_w, power.weighted_sum) / 1000),
        highest_w(from_stored(Metric::power_w, static_cast<double>(power.highest))) {
    if (const Tally& limit = tallies[Metric::power_limit_w]; !limit.empty())
      limit_w = from_stored(Metric::power_limit_w, static_cast<double>(limit.highest));
  }

  double counted_w() const {
    return counted_j / to_seconds(std::max<Millis>(counter.covered_ms, 1));
  }
  double read_w() const { return read_j / to_seconds(std::max<Millis>(power.covered_ms, 1)); }

  const Tally& counter;
  const Tally& power;
  double counted_j;
  double read_j;
  double highest_w;
  std::optional<double> limit_w;
};

// A brief standstill that is over costs less than the readings of power might.
bool has_stuck(const Series& counter, const Scope& scope) {
  const Periods& standstills = counter.faults().standstills();
  const Tally tally = counter.tally();
  Millis still_ms = 0;
  Millis last_still_ms = 0;
  for (size_t i = 0; i < scope.size(); ++i) {
    still_ms += length_within(standstills, scope[i]);
    last_still_ms += counter.faults().last_standstill().within(scope[i]).length_ms();
  }
  // No later step makes up for this one.
  if (last_still_ms >= 1000 && last_still_ms > tally.covered_ms / 10) return true;
  return still_ms > tally.covered_ms / 50 ||
         (still_ms > 0 && tally.last && standstills.back().holds(tally.last->time_ms));
}

// Readings that are far apart can be wrong by any factor, so they prove nothing.
bool counts_too_slowly(const EnergyEvidence& of) {
  constexpr Millis kFrequentMs = 250;
  return of.counter.covered_ms >= kShortestStandstillMs &&
         of.power.covered_ms <= kFrequentMs * of.power.count &&
         kMostAliasing * of.counted_w() < of.read_w();
}

// Over a short time, a jump that could pass for the counter's being late is most of the figure.
bool exceeds_limit(const EnergyEvidence& of, const Scope& scope) {
  constexpr double kStepsAtEdgesS = 0.25;
  const double time_s =
      to_seconds(of.counter.covered_ms) + kStepsAtEdgesS * static_cast<double>(scope.size());
  return of.limit_w && of.power.covered_ms > 0 &&
         of.counted_j > 1.2 * std::max(*of.limit_w, of.highest_w) * time_s;
}

// A counter that is read seldom blurs each edge of a scope with what lies beyond it. The readings
// of power are then the better, unless they are further off than that can explain.
bool is_blurred(const EnergyEvidence& of, const Series& counter, const Scope& scope) {
  constexpr Millis kSeldomMs = 500;
  constexpr Millis kIntervalsWithoutBlur = 30;
  const Millis interval_ms = counter.longest_interval_ms();
  if (interval_ms <= kSeldomMs || of.power.covered_ms == 0 ||
      of.power.last->interval_ms >= interval_ms || !counter.is_cut())
    return false;
  const Millis length_ms =
      std::max<Millis>(1, of.counter.covered_ms / static_cast<Millis>(scope.size()));
  const double blur_w = of.limit_w.value_or(most_mean_power_w({}, of.highest_w)) *
                        to_seconds(interval_ms) / 2 / to_seconds(length_ms);
  return length_ms < kIntervalsWithoutBlur * interval_ms &&
         std::abs(of.counted_w() - of.read_w()) <= blur_w;
}

}  // namespace

std::optional<Measurement> energy_of(const PerMetric<Tally>& tallies,
                                     const std::vector<const Series*>& counters,
                                     const Scope& scope) {
  const EnergyEvidence of(tallies);
  const auto is_unfit = [&](const Series* counter) {
    return counter->faults().steepest_w() > most_mean_power_w(of.limit_w, of.highest_w) ||
           has_stuck(*counter, scope) || is_blurred(of, *counter, scope);
  };
  if (of.counted_j > 0 && of.counter.covered_ms * 5 >= of.power.covered_ms * 4 &&
      !counts_too_slowly(of) && !exceeds_limit(of, scope) &&
      std::none_of(counters.begin(), counters.end(), is_unfit))
    return Measurement{of.counted_j, kByCounter};
  if (of.power.covered_ms == 0) return std::nullopt;
  return Measurement{of.read_j, kByPower};
}

std::optional<double> mean_power_w_of(const std::optional<Measurement>& energy_j,
                                      const PerMetric<Tally>& tallies) {
  constexpr double kCounterStepsS = 0.25;
  const EnergyEvidence of(tallies);
  const auto read = statistics_of(Metric::power_w, of.power);
  // Over a short time the counter's steps are too coarse.
  if (!energy_j || energy_j->method != kByCounter || of.counter.covered_ms < 1000)
    return read ? std::optional(read->mean) : std::nullopt;
  if (!read) return of.counted_w();
  // They alone must not put the mean outside the readings.
  const double within_w = std::clamp(of.counted_w(), read->min, read->max);
  const double moved_j = std::abs(within_w - of.counted_w()) * to_seconds(of.counter.covered_ms);
  return moved_j <= kCounterStepsS * within_w ? within_w : of.counted_w();
}

std::optional<Measurement> job_energy_of(const GpuSummary& gpu) {
  const DeviceInfo& device = gpu.device;
  if (!gpu.energy_j || !device.used_by_job) return std::nullopt;
  if (!*device.used_by_job) return Measurement{0, kByShare};
  // A partition has only the figure of its whole board.
  if (device.mig_index) return std::nullopt;
  if (!gpu.is_shared) return Measurement{gpu.energy_j->value, kWholeGpu};
  const auto& job = gpu.metrics[Metric::job_utilization_pct];
  const auto& all = gpu.metrics[Metric::utilization_pct];
  if (!job || job->covered_s == 0 || !all || all->mean == 0) return std::nullopt;
  return Measurement{gpu.energy_j->value * std::min(1.0, job->mean / all->mean), kByShare};
}

std::optional<double> total_energy_j(const std::vector<const GpuSummary*>& gpus) {
  std::optional<double> total_j;
  std::map<std::string, double> by_board_j;
  for (const GpuSummary* gpu : gpus) {
    if (!gpu->energy_j && gpu->device.is_asleep()) continue;
    if (!gpu->energy_j) return std::nullopt;
    double new_j = gpu->energy_j->value;
    const DeviceInfo& device = gpu->device;
    std::string board = device.parent_uuid.empty() ? device.uuid : device.parent_uuid;
    // An export knows an instance's board only by its index.
    if (device.mig_index && device.index && device.parent_uuid.empty())
      board = device.host_or(gpu->host) + "/" + std::to_string(*device.index);
    if (!board.empty()) {
      double& board_j = by_board_j[board];
      new_j = std::max(0.0, new_j - board_j);
      board_j += new_j;
    }
    total_j = total_j.value_or(0) + new_j;
  }
  return total_j;
}

std::optional<Measurement> total_job_energy_j(const std::vector<const GpuSummary*>& gpus) {
  std::optional<Measurement> total;
  for (const GpuSummary* gpu : gpus) {
    if (!gpu->job_energy_j) return std::nullopt;
    if (!total) total = Measurement{0, kWholeGpu};
    total->value += gpu->job_energy_j->value;
    if (gpu->job_energy_j->method == kByShare) total->method = kByShare;
  }
  return total;
}

}  // namespace gputape::analysis
