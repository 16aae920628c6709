#pragma once

// Every figure that a view shows. docs/summary.md defines them.

#include "analysis/tape_set.hpp"
#include "analysis/trace.hpp"

namespace gputape {

struct Statistics {
  double mean = 0;
  double min = 0;
  double max = 0;
  // These three need readings that cover some time, or just one value.
  std::optional<double> sd;
  std::optional<double> p50;
  std::optional<double> p95;
  double last = 0;
  std::int64_t count = 0;
  double covered_s = 0;
};

// Nothing if the tally is empty.
std::optional<Statistics> statistics_of(Metric metric, const Tally& tally);

// A figure that there is more than one way to come by.
struct Figure {
  double value = 0;
  std::string_view method;
};

inline constexpr std::string_view kByCounter = "counter";
inline constexpr std::string_view kByPower = "power";
inline constexpr std::string_view kWholeGpu = "whole_gpu";
inline constexpr std::string_view kByShare = "utilization_share";

struct GpuSummary {
  std::string host;
  Device device;  // `missing` has a reason for each metric that is not in `metrics`, and no other
  std::optional<Figure> energy_j;
  std::optional<Figure> job_memory_peak_mib;
  std::optional<Figure> job_energy_j;
  bool is_shared = false;  // others computed on it
  PerMetric<std::optional<Statistics>> metrics;
  PerMetric<Trace> traces;
  Millis kept_interval_ms = 0;  // the longest of utilization, memory and power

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
};

struct TotalSummary {
  std::optional<double> energy_j;
  std::optional<Figure> job_memory_peak_mib;
  std::optional<Figure> job_energy_j;
  PerMetric<std::optional<Statistics>> metrics;
};

struct EventSummary {
  Event event;  // its time counts from the start of the first tape
  std::string host;
  std::string gpu_uuid;
};

struct Summary {
  std::string source;
  bool simulated = false;
  bool complete = true;
  std::string driver_version;
  std::vector<std::string> tapes;
  bool is_dated = true;
  Millis started_unix_ms = 0;  // of the first tape
  Millis length_ms = 0;        // of all the tapes, whatever the range
  TimeRange range;

  std::vector<JobSummary> jobs;
  std::vector<GpuSummary> gpus;
  TotalSummary total;
  std::vector<EventSummary> events;
  std::optional<Overhead> overhead;
};

// The metrics that a summary has traces of.
inline constexpr std::array kTracedMetrics{Metric::utilization_pct,     Metric::memory_used_mib,
                                           Metric::job_memory_mib,      Metric::power_w,
                                           Metric::job_utilization_pct, Metric::sm_active_pct};

Summary summarize(TapeSet& tapes, TimeRange range = {}, size_t trace_buckets = 0);

// The longest interval at which any GPU was sampled.
std::optional<Millis> kept_interval_ms(const Summary& summary);

// The sum over all driver functions.
CallCost total_cost(const Overhead& overhead);

}  // namespace gputape
