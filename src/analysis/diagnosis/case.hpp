#pragma once

// All that the rules for findings go by.

#include "analysis/activity.hpp"
#include "analysis/diagnosis/frozen.hpp"
#include "analysis/diagnosis/phases.hpp"

namespace gputape {

struct Hang {
  TimeRange when;
  Finding finding;
  bool has_passed = false;  // steps were made after it
};

struct Case {
  Case(TapeSet& of_tapes, const Activity& of_activity, TimeRange range, size_t most_buckets);

  const Phases& phases_on(const GpuTimeline& gpu) const { return phases[gpu.position]; }

  // The job's GPUs that were at work for long enough to judge.
  std::vector<const GpuTimeline*> working_gpus() const;
  std::vector<size_t> used_gpus() const;

  // The job may be yet to do what it has not done so far.
  bool has_succeeded() const;
  bool is_unfinished() const;

  const TapeSet& tapes;
  const Activity& activity;
  Timeline timeline;
  std::vector<FrozenSensor> frozen;
  std::optional<Hang> hang;
  std::vector<Phases> phases;  // for each GPU
};

// Whether it is known that nobody computed on it.
bool stayed_idle(const GpuTimeline& gpu);

// How much of that time they have readings for, added up. Nothing is at stake on a lost GPU.
double seen_gpu_s(const std::vector<const GpuTimeline*>& gpus, const Periods& when);

}  // namespace gputape
