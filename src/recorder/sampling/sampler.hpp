#pragma once

#include "recorder/sampling/backend_sampler.hpp"
#include "recorder/users/descriptions.hpp"
#include "recorder/users/usage_meter.hpp"

namespace gputape::recorder {

// All that is done with the GPUs of every vendor, but for when it is done. Its caller holds the
// lock that a SamplerThread lets go of.
class Sampler {
 public:
  // Tells the owner "ready" once each vendor has had its first sample, or has no GPU. `job` is null
  // if there is none.
  Sampler(std::vector<std::unique_ptr<sources::Backend>> backends,
          const link::RecordingRequest& request, const sources::JobTree* job, Recording& recording,
          const BackendSampler::Tell& tell);

  std::list<BackendSampler>& backends() { return backends_; }

  // Once its cards are open. False if there is nothing to sample.
  bool choose(BackendSampler& backend);
  void sample(BackendSampler& backend, SamplerThread& thread, Tick tick);

  void note_slow_start(const BackendSampler& backend);
  void give_up(BackendSampler& backend, std::string reason);

  // Writes the records of the devices that have changed.
  void describe_devices(bool is_last);

  std::map<std::string, CallCost> costs() const;

 private:
  void write_totals(Tick tick, Millis interval_ms);
  void write_users(SamplerThread& thread, Tick tick, Millis interval_ms);
  void settle(BackendSampler& backend);
  void note_job_left_running(BackendSampler& backend);
  void tell_failures();
  void tell_of_choices();
  void tell_unmatched();
  void warn(const char* kind, const std::string& message);

  Recording& recording_;
  const sources::JobTree* const child_;  // null unless the job was started for this recording
  const BackendSampler::Tell tell_;
  std::list<BackendSampler> backends_;
  std::set<const BackendSampler*> settled_;
  std::set<const BackendSampler*> failures_told_;
  std::set<std::string> unmatched_told_;
  SparseLevel total_job_memory_;
  SparseLevel total_rise_;
  ProcessDescriptions descriptions_;
  std::optional<UsageMeter> usage_;  // only of the machine
  std::vector<GpuLook> looks_;
  bool has_told_left_running_ = false;
};

}  // namespace gputape::recorder
