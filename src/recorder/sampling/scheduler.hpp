#pragma once

#include <condition_variable>

#include "recorder/sampling/sampler.hpp"

namespace gputape::recorder {

// Runs a sampler, on a thread for each vendor. If one gets stuck in its driver, another carries on
// with the GPUs that still answer. It must live until its threads have ended, which may be never.
class Scheduler {
 public:
  Scheduler(Sampler& sampler, Recording& recording);

  // The watchdog. To be called twice a second.
  void check();

  void describe_devices();

  // Takes the fast readings now, if the drivers give them in time.
  void sample_now(Millis wait_ms);

  // Takes a last sample if the drivers give one in time, and returns the cost of all calls.
  std::map<std::string, CallCost> finish(Millis wait_ms);

  // Those that have not ended, the stuck ones included.
  size_t thread_count();

 private:
  struct Lane {
    BackendSampler& backend;
    std::list<SamplerThread> threads = {};  // the last is on duty; the others are stuck
    bool wants_extra = false;
    bool has_finished = false;
  };

  void start_thread(Lane& lane);
  void work(Lane& lane, SamplerThread& thread);
  void check(Lane& lane);
  void wait(std::unique_lock<std::mutex>& lock, SteadyTime until,
            const std::function<bool()>& is_over);
  bool all_lanes(bool (*test)(const Lane&)) const;

  Sampler& sampler_;
  Recording& recording_;
  const os::Clock& clock_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Lane> lanes_;
  bool is_finishing_ = false;
};

}  // namespace gputape::recorder
