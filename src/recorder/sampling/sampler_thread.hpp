#pragma once

#include <mutex>

#include "model/facts.hpp"
#include "os/system/clock.hpp"

namespace gputape::recorder {

// One thread's turn at sampling. It holds the sampler's lock except while it sleeps or is in the
// driver, so the watchdog can always look, and can hand the work to another thread.
class SamplerThread {
 public:
  struct Call {
    const DeviceInfo* about = nullptr;
    SteadyTime started_at;
    int checks_survived = 0;  // counted by the watchdog
  };

  explicit SamplerThread(const os::Clock& clock) : clock_(clock) {}

  // Runs a driver call, and returns the seconds that it took. `ask` must not throw.
  template <class Ask>
  double call(const DeviceInfo* about, Ask ask) {
    const SteadyTime started = clock_.now();
    call_ = Call{about, started};
    lock.unlock();
    ask();
    const std::chrono::duration<double> spent = clock_.now() - started;
    lock.lock();
    call_.reset();
    return spent.count();
  }

  std::optional<Call>& call_in_flight() { return call_; }

  std::unique_lock<std::mutex> lock;
  bool is_relieved = false;  // it is to make no more calls

 private:
  const os::Clock& clock_;
  std::optional<Call> call_;
};

}  // namespace gputape::recorder
