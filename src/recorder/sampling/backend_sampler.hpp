#pragma once

#include <list>

#include "link/protocol.hpp"
#include "recorder/sampling/device_sampler.hpp"

namespace gputape::recorder {

// Finds one vendor's GPUs, and samples them. A thread that is relieved in the middle of any of
// this leaves the rest to the next.
class BackendSampler {
 public:
  using Tell = std::function<void(const link::Message&)>;

  // `job` is null if there is none. `earlier` is the sampler of the vendor that is listed before
  // this one, if there is any.
  BackendSampler(std::unique_ptr<sources::Backend> backend, const link::RecordingRequest& request,
                 const sources::JobTree* job, Recording& recording, Tell tell,
                 const BackendSampler* earlier);

  // Starts the driver, and opens the cards. It does nothing once that is over.
  void open(SamplerThread& thread);
  // Whether its choice depends on an earlier vendor that may yet turn out to have no GPUs.
  bool awaits_earlier() const;
  // After open(), and likewise only once.
  void make_first_choice();
  void fail(std::string reason, bool is_absent = false);

  void sample_fast(SamplerThread& thread, Tick tick);
  void sample_slow(SamplerThread& thread, Tick tick);

  void note_job_seen() { plan_.pids_match = true; }
  void note_stall(const SamplerThread::Call& call);

  sources::Vendor vendor() const { return backend_->vendor(); }
  bool has_started() const { return card_count_.has_value(); }
  bool has_chosen() const { return has_chosen_; }
  // Why it has no GPUs; empty if it has, or may yet.
  const std::string& failure() const { return failure_; }
  bool is_absent() const { return is_absent_; }
  // It has only integrated GPUs that make way for an earlier vendor's, and are not in use.
  bool is_in_reserve() const;
  // Whether the job's variables leave it any, but for those that make way.
  bool shows_any() const { return !visibility_.shown.empty(); }
  void warn_of_visibility();
  // The entries of --gpus that name none of its GPUs.
  const std::vector<std::string>& unmatched() const { return unmatched_; }

  std::list<DeviceSampler>& devices() { return devices_; }
  const SamplingPlan& plan() const { return plan_; }
  std::map<std::string, CallCost> costs() const;

 private:
  bool start_driver(SamplerThread& thread);
  void open_card(SamplerThread& thread, size_t card);
  bool may_be_second() const;
  bool has_only_integrated() const;
  void choose();
  void adopt(const sources::FoundDevice& found, bool is_chosen);
  void await(const sources::FoundDevice& closed);
  void warn_of_late_start(std::string_view what, std::string_view whose);
  void warn_once(const std::string& text);
  void divide_allowance();
  void reopen(SamplerThread& thread, Tick tick);
  void poll_events(SamplerThread& thread, Tick tick);

  const std::unique_ptr<sources::Backend> backend_;
  const link::RecordingRequest& request_;
  Recording& recording_;
  const Tell tell_;
  const BackendSampler* const earlier_;
  SamplingPlan plan_;

  std::optional<size_t> card_count_;
  std::vector<std::vector<sources::FoundDevice>> cards_;
  std::set<size_t> being_opened_;
  Millis reopened_ms_ = 0;
  bool has_new_card_ = false;  // one has opened since the GPUs were last chosen
  std::list<DeviceSampler> devices_;
  sources::Visibility visibility_;
  std::vector<std::string> unmatched_;
  std::set<std::string> warnings_told_;
  std::string failure_;
  bool is_absent_ = false;
  bool is_loaded_ = false;  // start() has returned
  bool has_chosen_ = false;

  std::optional<Millis> polled_ms_;
  RecentCost poll_cost_;
  ProbeSchedule poll_schedule_;
  bool is_polling_ = false;
  int events_written_ = 0;
  std::set<std::optional<int>> codes_told_;
};

}  // namespace gputape::recorder
