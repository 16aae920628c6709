#pragma once

#include "analysis/series/level_sum.hpp"
#include "analysis/series/other_processes.hpp"
#include "analysis/series/scans.hpp"
#include "analysis/summary/summary.hpp"

namespace gputape::analysis {

// Readings are too far apart to say anything of marked periods that are shorter than this.
bool are_too_short(const Periods& periods, Millis interval_ms);

// Leaves only that reason in place of each figure.
void blank_as_too_short(GpuSummary& gpu);

// The job's load is read at other moments than the whole GPU's, and must not come out above it.
void cap_job_utilization(PerMetric<std::optional<Statistics>>& metrics);

// One GPU's part of a summary. It asks `scan` for its series, and is read once that has run.
// It must not move meanwhile.
class GpuFigures {
 public:
  GpuFigures(const TapeSet& tapes, const SetGpu& gpu, const Scope& scope, size_t curve_buckets,
             Scans& scan);

  // Also gives the tallies behind its metrics.
  GpuSummary summary(PerMetric<Tally>& tallies) const;

 private:
  // One metric's series of all its tapes.
  struct Pooled {
    Tally tally;
    Buckets curve;
    Millis interval_ms = 0;      // the longest
    std::string_view objection;  // to the readings of one of them
  };

  // How much of the scope should have readings.
  struct Due {
    Millis all_ms = 0;
    Millis memory_ms = 0;
  };

  Due due_within(Periods times) const;
  void want_readings(const TapeSet& tapes, const Appearance& on, Scans& scan);
  void pool(Metric metric, const Series& series, Pooled& into) const;
  Scope scope_for(Metric metric, TimeRange stretch) const;
  // For the readings of that time.
  Buckets new_curve(Metric metric, TimeRange span = {}) const;
  void add_curve(Metric metric, const Buckets& part, Buckets& whole) const;
  Millis longest_interval_ms(Metric metric) const;
  void add_coverage(GpuSummary& gpu, const PerMetric<Tally>& tallies) const;
  void add_energy(GpuSummary& gpu, const PerMetric<Tally>& tallies) const;
  void add_job_memory(GpuSummary& gpu, PerMetric<Tally>& tallies) const;
  void sum_jobs(Metric metric, GpuSummary& gpu, PerMetric<Tally>& tallies) const;
  void explain_missing(GpuSummary& gpu) const;

  Scope scope_;
  Scope memory_scope_;
  size_t curve_buckets_;
  std::string host_;
  std::string label_;
  DeviceInfo device_;  // of all its tapes together
  size_t jobs_present_ = 0;
  bool has_job_ = false;
  bool is_imported_ = false;
  bool is_unseen_;  // its jobs fell between two readings
  Due due_;         // what its tapes cover, or would if they were not cut off
  Due job_due_;     // the same of the tapes whose job was on it
  std::vector<LevelPart> job_memory_parts_;
  std::vector<LevelPart> job_load_parts_;
  std::vector<GpuOccupancy> sightings_;  // if several jobs are on it, and know their processes
  PerMetric<std::vector<const Series*>> series_;  // those that are needed one by one
  PerMetric<Pooled> pooled_;                      // the rest
};

}  // namespace gputape::analysis
