#include "analysis/summary/cost.hpp"

#include <set>

namespace gputape::analysis {
namespace {

// One rate stands for all the GPUs, so the jobs have to agree on it.
std::optional<double> recorded_rate(const Summary& summary, std::optional<double> Rates::* rate) {
  std::set<std::optional<double>> rates;
  for (const JobSummary& of : summary.jobs) {
    if (!of.is_nested) rates.insert(of.job.rates.*rate);
  }
  return rates.size() == 1 && *rates.begin() >= 0 ? *rates.begin() : std::nullopt;
}

}  // namespace

std::optional<Cost> cost_of(const Summary& summary, Rates rates) {
  for (const auto rate : {&Rates::price_per_gpu_hour, &Rates::carbon_g_per_kwh}) {
    if (!(rates.*rate)) rates.*rate = recorded_rate(summary, rate);
  }
  constexpr double kHourS = 3600;
  constexpr double kKilowattHourJ = 3.6e6;
  size_t gpus = summary.verdict.spare.count;
  for (const GpuSummary& gpu : summary.gpus) gpus += gpu.counts_in_total() ? 1 : 0;
  if ((!rates.price_per_gpu_hour && !rates.carbon_g_per_kwh) || gpus == 0) return {};
  auto spent = summary.verdict.spending();
  // Spans have a cost, but no phases.
  if (!spent) {
    spent.emplace().time_s[Phase::unknown] =
        static_cast<double>(gpus) * to_seconds(summary.duration_ms);
    if (const auto& energy_j = summary.total.energy_j)
      spent->energy_j.emplace()[Phase::unknown] = *energy_j;
  }

  Cost cost{rates, gpus, spent->time_s.total() / kHourS, {}, {}, {}, {}};
  const auto times = [](std::optional<double> amount, double rate) {
    return amount ? std::optional(*amount * rate) : amount;
  };
  if (const auto& rate = rates.price_per_gpu_hour) {
    cost.price = cost.gpu_hours * *rate;
    cost.wasted_price = times(spent->time_s.wasted(), *rate / kHourS);
  }
  if (const auto& rate = rates.carbon_g_per_kwh; rate && spent->energy_j) {
    cost.co2_g = spent->energy_j->total() * *rate / kKilowattHourJ;
    cost.wasted_co2_g = times(spent->energy_j->wasted(), *rate / kKilowattHourJ);
  }
  return cost;
}

}  // namespace gputape::analysis
