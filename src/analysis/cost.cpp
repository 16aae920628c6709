#include "analysis/summary.hpp"

namespace gputape {
namespace {

// Time or energy: that of the GPUs in use, of which a part was wasted, and that of the spare ones.
struct Spending {
  std::optional<double> used;
  std::optional<double> wasted;
  std::optional<double> spare;

  void price(double per_unit, std::optional<double>& of_all,
             std::optional<double>& of_waste) const {
    if (used && spare) of_all = (*used + *spare) * per_unit;
    if (wasted && spare) of_waste = (*wasted + *spare) * per_unit;
  }
};

}  // namespace

std::optional<Cost> cost_of(const Summary& summary, const Rates& rates) {
  constexpr double kHourS = 3600;
  constexpr double kKilowattHourJ = 3.6e6;
  const SpareGpus& spare = summary.verdict.spare;
  size_t used = 0;
  for (const GpuSummary& gpu : summary.gpus) used += gpu.counts_in_total() ? 1 : 0;
  if ((!rates.price_per_gpu_hour && !rates.carbon_g_per_kwh) || used + spare.count == 0) return {};

  Spending time_s{static_cast<double>(used) * to_seconds(summary.duration_ms), {}, spare.time_s};
  Spending energy_j{summary.total.energy_j, {}, spare.energy_j};
  if (const auto& breakdown = summary.verdict.breakdown) {
    time_s.used = breakdown->time_s.total();
    time_s.wasted = breakdown->time_s.wasted();
    if (breakdown->energy_j) energy_j.wasted = breakdown->energy_j->wasted();
  }
  if (used == 0) time_s.wasted = energy_j.used = energy_j.wasted = 0;

  Cost cost{rates, used + spare.count, (*time_s.used + spare.time_s) / kHourS, {}, {}, {}, {}};
  if (const auto& rate = rates.price_per_gpu_hour)
    time_s.price(*rate / kHourS, cost.price, cost.wasted_price);
  if (const auto& rate = rates.carbon_g_per_kwh)
    energy_j.price(*rate / kKilowattHourJ, cost.co2_g, cost.wasted_co2_g);
  return cost;
}

}  // namespace gputape
