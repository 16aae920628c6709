#pragma once

#include <functional>

#include "model/samples.hpp"
#include "recorder/attribution/process_owner.hpp"
#include "sources/backend.hpp"

namespace gputape::recorder {

// Tells the job's part of one GPU from everyone else's.
class Attribution {
 public:
  using FindOwner = std::function<ProcessOwner(std::uint32_t id)>;

  struct Census {
    std::vector<GpuProcess> processes;
    std::optional<std::int64_t> job_memory_mib;
    std::int64_t others = 0;
    // A PID that names no process has either just ended or is foreign. Another list will tell.
    bool is_unsettled = false;
  };

  struct Verdict {
    JobMemoryMethod method = JobMemoryMethod::unknown;
    std::optional<bool> used_by_job;
  };

  Attribution(sources::PidRules rules, FindOwner find_owner)
      : rules_(rules), find_owner_(std::move(find_owner)) {}

  Census take(const sources::Listing& listing, Millis time_ms);

  // Fixes the GPU's state before the job, from these readings and the list taken so far, if any.
  // A slow driver can delay this first look until the job has begun.
  void set_baseline(std::optional<std::int64_t> used_mib, std::optional<double> utilization_pct,
                    bool job_has_begun);

  // Device memory over the baseline; nothing if someone else was computing then.
  std::optional<std::int64_t> take_memory(std::int64_t used_mib);

  double job_utilization_pct(const sources::ProcessLoads& loads) const;

  bool has_seen_job() const { return seen_job_; }

  // `pids_match` says that the job was recognised on some GPU, and so would be on this one.
  Verdict verdict(bool pids_match) const;

  // For when the lists have missed something.
  Verdict verdict_without_lists() const;

 private:
  struct Known {
    ProcessOwner owner;
    bool was_there_before = false;
    int sightings = 0;
    Millis seen_ms = 0;
  };

  Known& know(std::uint32_t id, Millis time_ms);

  sources::PidRules rules_;
  FindOwner find_owner_;
  std::map<std::uint32_t, Known> known_;
  std::optional<sources::Listing> first_listing_;
  std::optional<Millis> listed_ms_;
  std::optional<std::int64_t> baseline_mib_;  // only if the GPU was free
  std::optional<std::int64_t> least_used_mib_;
  bool has_baseline_ = false;
  bool has_risen_ = false;
  bool seen_job_ = false;
  bool seen_job_memory_ = false;
  bool has_seen_other_ = false;  // a newcomer that could be the job under another number
  bool had_hidden_memory_ = false;
};

}  // namespace gputape::recorder
