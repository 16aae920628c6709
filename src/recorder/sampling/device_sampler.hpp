#pragma once

#include <memory>
#include <set>

#include "recorder/attribution/attribution.hpp"
#include "recorder/sampling/budget.hpp"
#include "recorder/sampling/energy_counter.hpp"
#include "recorder/sampling/sampler_thread.hpp"
#include "recorder/storage/recording.hpp"
#include "recorder/users/gpu_ledger.hpp"

namespace gputape::recorder {

inline constexpr Millis kRetryLostMs = 5'000;

inline constexpr const char* kNoAnswer = "the driver did not answer";

struct SamplingPlan {
  Millis interval_ms = 0;
  Millis slow_interval_ms = 0;  // about a second, in whole ticks
  sources::PidRules pid_rules;
  // The job was recognised on one GPU, and so would be on any other.
  bool pids_match = false;
  const sources::JobTree* job = nullptr;
  std::function<void(const std::string& text)> warn;
  // What messages call a GPU.
  std::function<std::string(const DeviceInfo&)> label = index_label;
};

struct Tick {
  Millis time_ms = 0;  // a multiple of the interval
  bool is_last = false;
  bool is_extra = false;  // takes the fast readings even if they were taken in this interval
};

// Samples one GPU. Until it is given a source, it only looks for the job there and writes nothing.
class DeviceSampler {
 public:
  DeviceSampler(const sources::FoundDevice& found, const SamplingPlan& plan, Recording& recording);

  void record_as(SourceId source);
  void set_cuda_index(std::optional<int> index) { info_.cuda_index = index; }
  bool is_recorded() const { return info_.source != kHost; }
  bool is_answering() const { return device_ && !is_in_call_ && !lost_ms_; }
  const DeviceInfo& facts() const { return info_; }
  // Null if it could not be opened.
  const sources::Device* device() const { return device_.get(); }

  // Each does what is due, and nothing while an earlier call about this GPU has not returned.
  void sample_fast(SamplerThread& thread, Tick tick);
  void sample_slow(SamplerThread& thread, Tick tick);

  // Keeps its calls within that share of the time from now on, and returns the share that they may
  // take.
  double fit_to(double allowance);

  // Reports a stall, unless it is the same one.
  void note_stall(Millis since_ms);

  bool has_seen_job() const { return attribution_.has_seen_job(); }
  // Whether it is to be recorded though it was not chosen: the job is there, or with none, anyone.
  bool is_in_use() const;
  // Whether the job was there at the last look.
  bool holds_job() const;
  const PerMetric<std::optional<double>>& latest() const { return latest_; }
  std::span<const GpuProcess> processes() const {
    return written_processes_ ? *written_processes_ : std::span<const GpuProcess>();
  }
  bool has_listed_in(Tick tick) const { return probes_[list_].asked_ms == tick.time_ms; }
  // Nothing unless it is recorded, and its last list of processes holds.
  std::optional<GpuLook> look() const;
  std::optional<std::int64_t> job_memory_mib() const { return job_memory_mib_; }
  std::optional<std::int64_t> memory_rise_mib() const { return rise_mib_; }

  // Puts an event on the tape. The first of each kind that costs readings is also told at once.
  void report(const std::string& kind, const std::string& what, std::optional<Millis> time_ms = {});

  // Writes the device's record if it has changed.
  void describe(bool is_last);

 private:
  struct ProbeState {
    RecentCost cost;
    std::optional<Millis> asked_ms;
    std::optional<Millis> failing_since_ms;
    std::optional<Millis> opened_ms;  // of a cumulative one, while its first window is open
    bool has_worked = false;
    bool is_refused = false;  // and never worked
  };

  bool may_ask(const SamplerThread& thread, Tick tick) const;
  bool is_due(size_t probe, Tick tick) const;
  Millis earliest_due_ms(size_t probe) const;
  template <class Ask>
  void ask(SamplerThread& thread, size_t probe, Tick tick, Ask question);
  void note_result(size_t probe, const sources::Result& result, Tick tick);
  void note_failures(ProbeState& state, const sources::Result& result, Tick tick);
  void read_probes(SamplerThread& thread, bool are_fast, Tick tick);
  void read_probe(SamplerThread& thread, size_t probe, Tick tick);
  Millis time_of_reading(size_t probe);
  void take(const sources::Reading& reading, Millis time_ms, Millis interval_ms);
  bool may_job_memory_have_changed() const;
  void list_processes(SamplerThread& thread, Tick tick);
  Attribution::Owners find_owners(SamplerThread& thread, const sources::Listing& listing);
  void read_loads(SamplerThread& thread, Tick tick);
  void take_job_load(const sources::ProcessLoads& loads);
  void judge_job(DeviceInfo& device);
  void note_missing(Metric metric, const std::string& reason);
  void note_sleep(Tick tick);

  DeviceInfo info_;
  const sources::Result opening_;
  const std::shared_ptr<sources::Device> device_;
  const SamplingPlan& plan_;
  Recording& recording_;

  Attribution attribution_;
  EnergyCounter energy_;

  // The device's probes, then its process list, then their loads.
  const std::span<const sources::Probe> own_probes_;
  const size_t list_ = own_probes_.size();
  const size_t loads_ = list_ + 1;
  std::vector<ProbeState> probes_;
  std::vector<ProbeSchedule> schedules_;
  size_t memory_probe_ = list_;
  ExtraCalls extra_lists_;
  Millis slow_due_ms_ = 0;  // so that most ticks need not look at the slow probes

  PerMetric<std::optional<double>> latest_;
  std::optional<Millis> read_ms_;         // the time that this tick's last reading was given
  std::optional<std::int64_t> used_mib_;  // nothing if the last look failed
  std::optional<std::int64_t> used_when_listed_mib_;
  std::optional<std::int64_t> unlisted_peak_mib_;  // a level that came while the list failed
  std::optional<std::int64_t> job_memory_mib_;
  std::optional<std::int64_t> rise_mib_;
  SparseLevel rise_;
  SparseLevel sleep_;
  double least_utilization_pct_ = 0;  // since the processes' loads were last asked for
  std::string silence_;               // why the loads said nothing
  int silent_loads_ = 0;
  int telling_loads_ = 0;
  bool are_loads_void_ = false;
  bool lists_job_ = false;
  bool lists_others_ = false;

  std::optional<DeviceInfo> described_;
  std::optional<std::vector<GpuProcess>> written_processes_;
  std::optional<std::vector<Occupant>> occupants_;
  LastLoads last_loads_;
  std::optional<Millis> lost_ms_;  // when it was last found lost
  bool is_in_call_ = false;
  bool is_in_proc_ = false;  // that call reads /proc, and not the driver
  bool is_stalled_ = false;
  bool has_baseline_ = false;
  bool has_reported_failures_ = false;
  std::optional<Millis> first_slept_ms_;
  bool has_reported_sleep_ = false;
  std::set<std::string> kinds_told_;
  int events_reported_ = 0;
};

}  // namespace gputape::recorder
