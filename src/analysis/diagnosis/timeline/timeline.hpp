#pragma once

// The course of a run, in a size that does not depend on its length.

#include "analysis/diagnosis/timeline/pauses.hpp"
#include "analysis/series/buckets.hpp"
#include "analysis/tapes/tape_set.hpp"

namespace gputape::analysis {

// In both timelines a counter's curve holds its increase per second.
struct GpuTimeline {
  size_t position = 0;  // in the set
  std::string label;    // "3"
  std::string name;     // "GPU 3"
  DeviceInfo device;
  bool is_given = false;         // the job's variables name it
  bool has_job_figures = false;  // one tape tells the job's part from the others'
  TimeRange recorded{0, -1};
  PerMetric<Buckets> curves;
  // Idle from end to end: those of a second or more, and the first and last of any length.
  Periods pauses;

  // find_spinning() fills these in.
  Buckets work;   // utilization less spinning
  Periods spins;  // in which it only spun

  bool is_used() const { return device.used_by_job.value_or(true); }
  std::optional<double> mean(Metric metric, TimeRange when) const;
  std::optional<double> highest(Metric metric, TimeRange when) const;
  std::optional<double> lowest(Metric metric, TimeRange when) const;

  // Nothing unless readings cover most of the time.
  std::optional<double> sure_mean(Metric metric, const Periods& when) const;

  // As in the summary, by the energy counter where there is a second of it.
  std::optional<double> mean_power_w(const Periods& when) const;

  std::optional<double> work_pct(const Periods& when) const;
  double spinning_s(TimeRange when) const;
  // How much of that time its utilization was read for.
  double read_s(TimeRange when) const;
  Millis interval_ms() const { return curves[Metric::utilization_pct].interval_ms(); }

  std::optional<double> least_free_mib(TimeRange when) const;
  bool is_shared(TimeRange when) const;
};

using Gpus = std::vector<const GpuTimeline*>;

// Whether it is known that nobody computed on it.
bool stayed_idle(const GpuTimeline& gpu);

// Whether their power can be compared.
bool are_alike(const GpuTimeline& a, const GpuTimeline& b);

struct JobTimeline {
  size_t tape = 0;
  PerMetric<Buckets> curves;
};

struct Timeline {
  TimeRange range;
  Millis bucket_ms = 1;
  std::vector<GpuTimeline> gpus;
  std::vector<JobTimeline> jobs;  // none of which is part of another

  // A counter's increase per second, over all jobs. Nothing if any lacks it.
  std::optional<double> job_rate(Metric metric, const Periods& when) const;
};

Timeline read_timeline(TapeSet& tapes, TimeRange range, size_t most_buckets);

// Joins periods that only a short gap in the readings parts. A logger stalls with the disk that a
// checkpoint fills, so such gaps lie in the very pauses that matter.
Periods across_gaps(const GpuTimeline& gpu, const Periods& periods);

// Equal parts of a range, each about `wanted_ms` long.
Periods windows_of(TimeRange range, Millis wanted_ms);

}  // namespace gputape::analysis
