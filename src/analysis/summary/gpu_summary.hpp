#pragma once

#include "analysis/series/buckets.hpp"
#include "analysis/summary/statistics.hpp"
#include "analysis/tapes/job_end.hpp"
#include "model/figure.hpp"

namespace gputape::analysis {

// The metrics that a summary has curves of.
inline constexpr std::array kChartedMetrics{Metric::utilization_pct,     Metric::memory_used_mib,
                                            Metric::job_memory_mib,      Metric::power_w,
                                            Metric::job_utilization_pct, Metric::sm_active_pct};

struct GpuSummary {
  std::string host;
  std::string label;  // as in SetGpu
  DeviceInfo
      device;  // `missing` has a reason for each metric that is not in `metrics`, and no other
  std::optional<Measurement> energy_j;
  std::optional<Measurement> job_memory_peak_mib;
  std::optional<Measurement> job_energy_j;
  std::optional<double> mean_power_w;        // its energy over the time that this covers
  std::optional<double> tensor_use_pct;      // an estimate of the share of the tensor cores' peak
  std::optional<double> allocated_peak_mib;  // by the job's allocators
  std::optional<double> reserved_peak_mib;
  bool is_shared = false;  // others computed on it
  PerMetric<std::optional<Statistics>> metrics;
  PerMetric<std::optional<double>> partial_coverage;  // only where readings were missing
  PerMetric<Buckets> curves;
  PerMetric<bool> is_frozen;    // for a time, its sensor seemed to be
  Millis kept_interval_ms = 0;  // the longest of utilization, memory and power

  // The share of its time that the readings behind a metric cover.
  double coverage(Metric metric) const { return partial_coverage[metric].value_or(1); }

  bool has_frozen_energy() const {
    return energy_j && energy_j->method == kByPower && is_frozen[Metric::power_w];
  }
  bool counts_in_total() const { return device.used_by_job.value_or(true); }
};

struct JobSummary {
  std::string host;
  Job job;
  std::optional<double> read_mib;
  std::optional<double> written_mib;
  std::optional<double> disk_read_mib;
  std::optional<double> disk_written_mib;
  bool has_ended = false;
  bool is_nested = false;  // its processes are also another job's
  JobEnd job_end = JobEnd::succeeded;
};

struct TotalSummary {
  std::optional<double> energy_j;
  std::optional<Measurement> job_memory_peak_mib;
  std::optional<Measurement> job_energy_j;
  PerMetric<std::optional<Statistics>> metrics;
  std::optional<double> tensor_use_pct = std::nullopt;
};

}  // namespace gputape::analysis
