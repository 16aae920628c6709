#pragma once

// Every figure that a view shows. docs/summary.md defines them.

#include "analysis/activity.hpp"
#include "analysis/buckets.hpp"
#include "analysis/verdict.hpp"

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
inline constexpr std::string_view kByExaminedNodes = "examined_nodes";

struct GpuSummary {
  std::string host;
  std::string label;  // as in SetGpu
  Device device;  // `missing` has a reason for each metric that is not in `metrics`, and no other
  std::optional<Figure> energy_j;
  std::optional<Figure> job_memory_peak_mib;
  std::optional<Figure> job_energy_j;
  std::optional<double> mean_power_w;  // its energy over the time that this covers
  double energy_share_of_time = 1;     // less if readings were missing, and so energy is too
  double memory_share_of_time = 1;     // likewise, and so its peak may be
  bool is_shared = false;              // others computed on it
  PerMetric<std::optional<Statistics>> metrics;
  PerMetric<Buckets> curves;
  PerMetric<bool> is_frozen;    // for a time, its sensor seemed to be
  Millis kept_interval_ms = 0;  // the longest of utilization, memory and power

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
  Fate fate = Fate::well;
};

struct TotalSummary {
  std::optional<double> energy_j;
  std::optional<Figure> job_memory_peak_mib;
  std::optional<Figure> job_energy_j;
  PerMetric<std::optional<Statistics>> metrics;
};

struct NodeSummary {
  std::string host;
  size_t gpu_count = 0;  // of those in its total
  TotalSummary total;
  std::vector<int> ranks;
  bool complete = true;
  bool has_failed = false;
  bool is_exit_unknown = false;
  bool is_examined = true;  // the verdict goes by its readings
  Millis clock_offset_ms = 0;
};

// What a launcher started, and no tape stands for.
struct Missing {
  size_t node_count = 0;
  std::vector<std::string> hosts;  // only Slurm names them
  std::vector<int> ranks;
  // These have a tape with no GPU on it, beside others that have some.
  std::vector<std::string> hosts_without_gpus;

  bool any_tape() const { return node_count > 0 || !hosts.empty() || !ranks.empty(); }
  bool any() const { return any_tape() || !hosts_without_gpus.empty(); }
};

inline constexpr std::string_view kByWait = "wait_ms";
inline constexpr std::string_view kByStep = "step_ms";

struct SlowestRank {
  std::string host;
  std::optional<int> rank;
  std::string_view by;  // one of the two above, or the name of a metric of its GPU
  double own = 0;
  double others = 0;                         // of the middle one
  bool stands_out = true;                    // by more than one always does by chance
  std::optional<size_t> gpu = std::nullopt;  // if it is told by its GPU
};

struct RunSummary {
  size_t count = 0;                     // more than 1 if runs are added together
  std::string job_id;                   // of several, only if they are steps of one Slurm job
  std::optional<size_t> first_failure;  // among the jobs
  Missing missing;
  std::optional<SlowestRank> slowest_rank;
};

struct EventSummary {
  Event event;  // its time counts from the start of the first tape
  std::string host;
  std::string gpu_uuid;
};

struct StepSummary {
  std::int64_t count = 0;
  std::uint64_t dropped_marks = 0;
  Durations durations;  // of all ranks
  Durations waits;
  std::optional<Figure> energy_j_per_step;
  std::vector<RankSteps> ranks;
};

struct SpanSummary {
  SpanGroup group;
  double duration_s = 0;
  bool is_too_short = false;
  std::optional<std::vector<GpuSummary>> gpus;  // nothing if there are too many names to measure
  TotalSummary total;
};

// The user's own figures.
struct Rates {
  std::optional<double> price_per_gpu_hour;
  std::optional<double> carbon_g_per_kwh;
};

// Of the GPUs that the job used or was given.
struct Cost {
  Rates rates;
  size_t gpus = 0;
  double gpu_hours = 0;
  std::optional<double> price;
  std::optional<double> wasted_price;
  std::optional<double> co2_g;
  std::optional<double> wasted_co2_g;
};

struct Summary {
  std::string source;
  bool is_recorded = false;  // some of its GPUs were read live
  bool simulated = false;
  bool complete = true;
  bool may_be_cut_off = false;  // a tape has no ending, and is not known to be growing
  std::string driver_version;
  std::vector<std::string> tapes;
  bool is_dated = true;
  Millis started_unix_ms = 0;  // of the first tape
  Millis length_ms = 0;        // of all the tapes, whatever the range
  TimeRange range;
  Millis duration_ms = 0;  // less than the range's, if only spans are summarised
  std::string span_label;  // of those spans

  std::vector<JobSummary> jobs;
  std::vector<GpuSummary> gpus;
  TotalSummary total;
  std::vector<NodeSummary> nodes;  // by their first rank
  RunSummary run;
  std::optional<StepSummary> steps;
  std::vector<SpanSummary> spans;
  std::vector<EventSummary> events;
  std::optional<Overhead> overhead;
  Verdict verdict;  // empty if only spans are summarised
  std::optional<Cost> cost;
};

// The metrics that a summary has curves of.
inline constexpr std::array kChartedMetrics{Metric::utilization_pct,     Metric::memory_used_mib,
                                            Metric::job_memory_mib,      Metric::power_w,
                                            Metric::job_utilization_pct, Metric::sm_active_pct};

Summary summarize(TapeSet& tapes, TimeRange range = {}, size_t curve_buckets = 0);

// Of all spans of one name, or of each process's nth. Throws Error if there is none.
Summary summarize_span(TapeSet& tapes, const std::string& name, std::optional<std::int64_t> nth,
                       size_t curve_buckets = 0);

// Of spans whose times are known. It reads little of a long tape, so `spans` may lack outer ones.
Summary summarize_recent_spans(TapeSet& tapes, const Periods& periods);

// Nothing if no rate is given, or there is no GPU to pay for.
std::optional<Cost> cost_of(const Summary& summary, const Rates& rates);

// The longest interval at which any GPU was sampled.
std::optional<Millis> kept_interval_ms(const Summary& summary);

// The sum over all driver functions.
CallCost total_cost(const Overhead& overhead);

}  // namespace gputape
