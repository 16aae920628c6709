#pragma once

#include "analysis/summary/summary.hpp"

namespace gputape::analysis {

// By the counter, unless it stood still or saw much less of the time than the power readings.
std::optional<Measurement> energy_of(const Tally& counter, const Tally& power);

// `gpu` needs its energy, metrics and `is_shared`.
std::optional<Measurement> job_energy_of(const GpuSummary& gpu);

// Unknown if any part is.
std::optional<double> total_energy_j(const std::vector<const GpuSummary*>& gpus);
std::optional<Measurement> total_job_energy_j(const std::vector<const GpuSummary*>& gpus);

}  // namespace gputape::analysis
