#pragma once

#include "analysis/series/series.hpp"
#include "analysis/summary/summary.hpp"

namespace gputape::analysis {

// By the counter, unless it stood still or jumped, the readings of power rule it out, or they saw
// the scope much better. `counters` are the series behind its tally.
std::optional<Measurement> energy_of(const PerMetric<Tally>& tallies,
                                     const std::vector<const Series*>& counters,
                                     const Scope& scope);

// The energy over the time that it covers, so that the two always agree.
std::optional<double> mean_power_w_of(const std::optional<Measurement>& energy_j,
                                      const PerMetric<Tally>& tallies);

// `gpu` needs its energy, metrics and `is_shared`.
std::optional<Measurement> job_energy_of(const GpuSummary& gpu);

// Unknown if any part is.
std::optional<double> total_energy_j(const std::vector<const GpuSummary*>& gpus);
std::optional<Measurement> total_job_energy_j(const std::vector<const GpuSummary*>& gpus);

}  // namespace gputape::analysis
