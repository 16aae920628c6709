#pragma once

// Prometheus' text format. docs/reference/prometheus.md lists the names.

#include "analysis/marks/step_counter.hpp"
#include "analysis/series/history.hpp"
#include "analysis/series/running_jobs.hpp"
#include "analysis/work/work_rates.hpp"

namespace gputape::views {

// The history that it needs is this long, with curves of these metrics.
inline constexpr Millis kPeakWindowMs = 60'000;
inline constexpr std::array kPeakedMetrics{Metric::utilization_pct, Metric::memory_used_mib,
                                           Metric::job_memory_mib, Metric::power_w,
                                           Metric::temperature_c};

// As things stand at the history's end.
std::string prometheus_text(const analysis::History& history, const analysis::StepCounter& steps,
                            const analysis::RunningJobs& jobs, const analysis::WorkRates& work,
                            bool with_dcgm_names);

}  // namespace gputape::views
