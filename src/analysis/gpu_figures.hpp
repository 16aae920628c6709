#pragma once

#include "analysis/series.hpp"
#include "analysis/summary.hpp"

namespace gputape {

// The series that holds the job's memory under a method; nothing for `unknown`.
std::optional<Metric> job_memory_series(JobMemoryMethod method);

// One GPU's part of a summary. It asks `scan` for its series, and is read once that has run.
class GpuFigures {
 public:
  GpuFigures(const TapeSet& tapes, const SetGpu& gpu, TimeRange range, size_t trace_buckets,
             SeriesScan& scan);

  // Also gives the tallies behind its metrics.
  GpuSummary summary(PerMetric<Tally>& tallies) const;

 private:
  Trace new_trace(Metric metric) const;
  void add_job_memory(GpuSummary& gpu, PerMetric<Tally>& tallies) const;
  void explain_missing(GpuSummary& gpu) const;

  TimeRange range_;
  size_t trace_buckets_;
  std::string host_;
  Device device_;  // of all its tapes together
  size_t jobs_present_ = 0;
  bool has_job_ = false;
  bool is_imported_ = false;
  PerMetric<std::vector<const Series*>> series_;
};

}  // namespace gputape
