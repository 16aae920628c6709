#pragma once

#include <condition_variable>
#include <list>
#include <memory>

#include "link/protocol.hpp"
#include "recorder/gpu_track.hpp"
#include "sources/nvml/xid.hpp"

namespace gputape {

// Finds the GPUs and samples them all from one thread. If that thread gets stuck in the driver,
// another carries on with the GPUs that still answer. Must live until the process ends.
class Sampler {
 public:
  // Tells the owner "ready" after the first sample. `job` is null if there is none.
  Sampler(const RecordingRequest& request, const host::JobTree* job, Journal& journal,
          const Channel& owner);

  // The watchdog. To be called twice a second, from another thread.
  void check();

  void describe_devices();

  // Takes the fast readings now, if the driver gives them in time.
  void sample_now(Millis wait_ms);

  // Takes a last sample if the driver gives one in time, and returns the cost of all calls.
  std::map<std::string, CallCost> finish(Millis wait_ms);

 private:
  void start_shift();
  void work(Shift& shift);
  bool start_driver(Shift& shift);
  void discover(Shift& shift);
  void identify(Shift& shift, size_t index);
  void select();
  void reopen(Shift& shift, Tick tick);
  void sample(Shift& shift, Tick tick);
  void write_totals(Tick tick);
  void poll_xids(Shift& shift, Tick tick);
  void note_stall(const Shift::Call& call);
  void write_devices(bool is_last);
  void tell_no_driver(const std::string& reason);
  void tell_ready();

  const RecordingRequest request_;
  Journal& journal_;
  const Channel& owner_;
  SamplingPlan plan_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Shift> shifts_;  // the last is on duty; the others are stuck

  std::unique_ptr<nvml::Library> library_;
  std::optional<nvml::XidWatch> xids_;
  std::optional<unsigned> gpu_count_;  // known once the driver has started
  std::vector<std::vector<nvml::Gpu>> found_;
  std::set<size_t> being_identified_;
  Millis reopened_ms_ = 0;
  std::list<GpuTrack> tracks_;
  SourceId last_source_ = kHost;
  SparseLevel total_job_memory_;
  SparseLevel total_rise_;
  std::optional<Millis> xids_polled_ms_;
  int xids_reported_ = 0;
  std::set<int> xids_told_;
  bool xids_in_call_ = false;
  bool has_selected_ = false;
  bool is_ready_ = false;
  bool told_no_driver_ = false;
  bool wants_extra_ = false;
  bool is_finishing_ = false;
  bool has_finished_ = false;
};

}  // namespace gputape
