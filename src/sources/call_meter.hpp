#pragma once

#include <atomic>

#include "model/facts.hpp"
#include "os/system/clock.hpp"

namespace gputape::sources {

// The time spent in one kind of question to a driver. Thread-safe.
class CallMeter {
 public:
  void charge(SteadyTime started) {
    const std::int64_t spent_ns = std::chrono::nanoseconds(os::steady_now() - started).count();
    ++count_;
    total_ns_ += spent_ns;
    if (spent_ns > longest_ns_) longest_ns_ = spent_ns;
  }

  CallCost cost() const {
    return {count_, static_cast<double>(total_ns_) / 1e9, static_cast<double>(longest_ns_) / 1e9};
  }

 private:
  std::atomic<std::int64_t> count_ = 0;
  std::atomic<std::int64_t> total_ns_ = 0;
  std::atomic<std::int64_t> longest_ns_ = 0;
};

}  // namespace gputape::sources
