#pragma once

#include <utility>

#include "model/samples.hpp"

namespace gputape {

struct EndedStep {
  std::optional<std::int64_t> wait_us;  // when the wait before it began
  std::int64_t begin_us = 0;
  std::int64_t end_us = 0;

  std::int64_t waited_us() const {
    return std::max<std::int64_t>(0, begin_us - wait_us.value_or(begin_us));
  }
  TimeRange with_wait() const { return {wait_us.value_or(begin_us) / 1000, end_us / 1000}; }
};

// Follows the step marks of one thread.
class StepMarks {
 public:
  // Any of the three kinds ends an open step.
  std::optional<EndedStep> take(MarkKind kind, std::int64_t time_us) {
    std::optional<EndedStep> ended;
    if (begin_us_) {
      ended = {std::exchange(wait_us_, std::nullopt), *std::exchange(begin_us_, std::nullopt),
               time_us};
    }
    if (kind == MarkKind::step_begin) {
      begin_us_ = time_us;
    } else {
      wait_us_ = kind == MarkKind::wait_begin ? std::optional(time_us) : std::nullopt;
    }
    return ended && ended->end_us >= ended->begin_us ? ended : std::nullopt;
  }

  std::optional<std::int64_t> open_since_us() const { return begin_us_; }

 private:
  std::optional<std::int64_t> wait_us_;
  std::optional<std::int64_t> begin_us_;
};

}  // namespace gputape
