#pragma once

// All that the rules for findings go by.

#include "analysis/diagnosis/input/phases.hpp"
#include "analysis/diagnosis/input/toolkit.hpp"
#include "analysis/diagnosis/spinning/spinning.hpp"
#include "analysis/diagnosis/timeline/frozen.hpp"
#include "analysis/tapes/holders.hpp"
#include "analysis/work/server_load.hpp"

namespace gputape::analysis {

struct Hang {
  TimeRange when;
  Finding finding;
  bool has_passed = false;  // steps were made after it
  std::vector<size_t> spinning = {};

  bool is_sure() const { return finding.severity == Severity::trouble; }
};

struct Profile;

struct DiagnosisInput {
  // Is called before there are phases, which depend on what it finds.
  using HangFinder = std::optional<Hang> (*)(const DiagnosisInput& run);

  DiagnosisInput(TapeSet& of_tapes, const MarkSummary& of_marks, TimeRange range,
                 size_t most_buckets, HangFinder hang_finder);

  const Phases& phases_on(const GpuTimeline& gpu) const { return phases[gpu.position]; }

  // The job's GPUs that were at work for long enough to judge.
  Gpus working_gpus() const;
  std::vector<size_t> used_gpus() const;
  Gpus team_gpus() const { return gpus_at(team.gpus); }
  Gpus gpus_at(const std::vector<size_t>& positions) const;

  // Of the job's GPUs, or else of the machine's.
  const Toolkit& toolkit() const;

  // The job may be yet to do what it has not done so far.
  bool has_succeeded() const;
  bool is_unfinished() const;
  // It may have done anything before the recording began.
  bool is_attached() const;

  // Read when they are first asked for.
  const Holders& holders() const;
  const std::shared_ptr<const Profile>& profile() const;
  const std::shared_ptr<const HostTime>& host_time() const;  // needs the phases

  TapeSet& tapes;
  const MarkSummary& marks;
  const std::vector<JointStep> steps;
  const bool is_serving;
  const ServerLoad server_load;
  Timeline timeline;
  std::vector<FrozenSensor> frozen;
  Team team;
  std::vector<SpinDoubt> doubts;  // for each GPU
  bool can_tell_throttling = false;
  std::optional<Hang> hang;
  std::optional<Finding> possible_hang;  // too doubtful to count its time as idle
  std::vector<Phases> phases;            // for each GPU

 private:
  void note_hang(std::optional<Hang> found);
  void find_phases();

  mutable std::optional<Holders> holders_;
  mutable std::shared_ptr<const Profile> profile_;
  mutable std::shared_ptr<const HostTime> host_time_;
};

// How much of that time they have readings for, added up. Nothing is at stake on a lost GPU.
double seen_gpu_s(const Gpus& gpus, const Periods& when);
double spinning_gpu_s(const Gpus& gpus, const Periods& when);

}  // namespace gputape::analysis
