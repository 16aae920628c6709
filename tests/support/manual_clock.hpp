#pragma once

#include <atomic>
#include <map>
#include <thread>

#include "os/system/clock.hpp"

namespace gputape {

// Stands still until it is moved, and knows which threads sleep by it.
class ManualClock : public os::Clock {
 public:
  SteadyTime now() const override { return SteadyTime(std::chrono::milliseconds(now_ms_)); }
  Millis unix_ms() const override { return 1'700'000'000'000 + now_ms_; }

  void wait_until(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                  SteadyTime time) const override {
    note([&] { sleepers_[std::this_thread::get_id()] = {&changed, time}; });
    changed.wait_for(lock, std::chrono::milliseconds(5));
    note([&] { sleepers_.erase(std::this_thread::get_id()); });
  }

  void advance(Millis ms) {
    now_ms_ += ms;
    note([&] {
      for (const auto& [thread, sleeper] : sleepers_) sleeper.changed->notify_all();
    });
  }

  // Those whose time has not come.
  size_t sleeper_count() const {
    size_t count = 0;
    note([&] {
      for (const auto& [thread, sleeper] : sleepers_) count += sleeper.until > now() ? 1 : 0;
    });
    return count;
  }

 private:
  struct Sleeper {
    std::condition_variable* changed = nullptr;
    SteadyTime until;
  };

  template <class Action>
  void note(Action action) const {
    const std::lock_guard lock(mutex_);
    action();
  }

  std::atomic<Millis> now_ms_ = 1000;
  mutable std::mutex mutex_;
  mutable std::map<std::thread::id, Sleeper> sleepers_;
};

}  // namespace gputape
