#pragma once

// Every figure that a view shows. docs/reference/summary.md defines them.

#include <memory>

#include "analysis/machine/users.hpp"
#include "analysis/marks/mark_summary.hpp"
#include "analysis/summary/run_summary.hpp"
#include "analysis/summary/verdict.hpp"

namespace gputape::analysis {

struct EventSummary {
  Event event;  // its time counts from the start of the first tape
  std::string host;
  std::string gpu_uuid;
};

struct CountSummary {
  std::string name;
  double total = 0;
  std::optional<double> per_s;
  std::optional<Measurement> energy_j_each;
};

struct StepSummary {
  std::int64_t count = 0;
  std::uint64_t dropped_marks = 0;
  Durations durations;  // of all ranks
  Durations waits;
  std::optional<Measurement> energy_j_per_step;
  std::vector<RankSteps> ranks;
  bool is_instrumented = false;
  std::optional<double> per_s = std::nullopt;
};

struct SpanSummary {
  SpanGroup group;
  double duration_s = 0;
  bool is_too_short = false;
  // Null if there are too many names to measure. Those that are too short share theirs.
  std::shared_ptr<const std::vector<GpuSummary>> gpus;
  TotalSummary total;
  std::vector<CountSummary> counts;
};

using model::Rates;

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
  std::vector<CountSummary> counts;
  std::vector<EventSummary> events;
  std::optional<Overhead> overhead;
  Verdict verdict;  // empty if only spans are summarised
  std::optional<Cost> cost;
  std::optional<MachineUsage> usage;  // only of a recording of machines
};

// Of one that has jobs: the first that is part of no other, and the one whose ending stands for
// all.
const JobSummary& outer_job(const Summary& summary);
const JobSummary& telling_job(const Summary& summary);

bool is_attached(const Summary& summary);

// Empty if runs with different ones are added together.
const RunLabels& labels_of(const Summary& summary);

// The longest interval at which any GPU was sampled.
std::optional<Millis> kept_interval_ms(const Summary& summary);

// The sum over all driver functions.
CallCost total_cost(const Overhead& overhead);

}  // namespace gputape::analysis
