#pragma once

#include "model/samples.hpp"
#include "recorder/attribution/process_owner.hpp"
#include "sources/backend.hpp"

namespace gputape::recorder {

// A process on a GPU, with what only the recorder needs of it.
struct Occupant {
  // Stands for much memory that no listed process explains, as of another container.
  static constexpr std::uint32_t kHidden = 0;

  std::uint32_t pid = 0;
  std::optional<std::int64_t> memory_mib;
  bool computes = true;
  bool in_job = false;
  std::optional<LocalProcess> process = std::nullopt;  // if it is sure to be that one

  UserId uid() const { return process ? process->uid : kUnknownUser; }
};

// Tells the job's part of one GPU from everyone else's.
class Attribution {
 public:
  using Owners = std::map<std::uint32_t, ProcessOwner>;

  struct Census {
    std::vector<GpuProcess> processes;
    std::vector<Occupant> occupants;
    std::optional<std::int64_t> job_memory_mib;
    std::int64_t others = 0;  // that compute, and cannot be the job under another number
    // A PID that names no process has either just ended or is foreign. Another list will tell.
    bool is_unsettled = false;
  };

  struct Verdict {
    JobMemoryMethod method = JobMemoryMethod::unknown;
    std::optional<bool> used_by_job;
  };

  explicit Attribution(sources::PidRules rules) : rules_(rules) {}

  // The listed ids whose owners take() needs to be told.
  std::vector<std::uint32_t> newcomers(const sources::Listing& listing) const;

  // The job's processes whose memory has changed, which it would if another process had got their
  // PID. take() needs to be told the owners of any that have.
  std::map<std::uint32_t, LocalProcess> resized(const sources::Listing& listing) const;

  // `pids_match` says that the job was recognised on some GPU, and so would be on this one.
  Census take(const sources::Listing& listing, const Owners& owners, Millis time_ms,
              bool pids_match);

  // Fixes the GPU's state before the job, from these readings and the list taken so far, if any.
  // A slow driver can delay this first look until the job has begun.
  void set_baseline(std::optional<std::int64_t> used_mib, std::optional<double> utilization_pct,
                    bool job_has_begun);

  // Device memory over the baseline; nothing if someone else was computing then.
  std::optional<std::int64_t> take_memory(std::int64_t used_mib);

  double job_utilization_pct(const sources::ProcessLoads& loads) const;

  bool has_seen_job() const { return seen_job_; }

  Verdict verdict(bool pids_match) const;

  // For when the lists have missed something.
  Verdict verdict_without_lists() const;

 private:
  struct Known {
    ProcessOwner owner;
    bool was_there_before = false;
    int sightings = 0;
    Millis seen_ms = 0;
    std::optional<std::int64_t> memory_mib = std::nullopt;
  };

  bool is_new(std::uint32_t id) const;
  Known& know(std::uint32_t id, const Owners& owners, Millis time_ms);
  bool may_stand_for_job(std::uint32_t id, const Known& known) const;
  void note_unlisted(std::int64_t mib);

  sources::PidRules rules_;
  std::map<std::uint32_t, Known> known_;
  std::optional<sources::Listing> first_listing_;
  std::optional<Millis> listed_ms_;
  std::optional<std::int64_t> baseline_mib_;  // only if the GPU was free
  std::optional<std::int64_t> least_used_mib_;
  std::optional<std::int64_t> unlisted_mib_;  // in the last list, where lists are partial
  std::optional<std::int64_t> least_unlisted_mib_;
  bool has_unlisted_rise_ = false;
  bool has_baseline_ = false;
  bool has_risen_ = false;
  bool seen_job_ = false;
  bool seen_job_memory_ = false;
  bool has_seen_other_ = false;  // a newcomer that could be the job under another number
  bool has_seen_sandbox_ = false;
  bool had_hidden_memory_ = false;
};

}  // namespace gputape::recorder
