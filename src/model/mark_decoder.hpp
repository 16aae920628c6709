#pragma once

#include "model/samples.hpp"

namespace gputape::inline model {

struct DecodedStep {
  std::uint64_t thread = 0;
  std::uint64_t number = 0;             // in its process, from 0
  std::optional<std::int64_t> wait_us;  // when the wait before it began
  std::int64_t begin_us = 0;
  std::int64_t end_us = 0;

  std::int64_t waited_us() const {
    return std::max<std::int64_t>(0, begin_us - wait_us.value_or(begin_us));
  }
  TimeRange with_wait() const { return {wait_us.value_or(begin_us) / 1000, end_us / 1000}; }
};

struct DecodedSpan {
  std::string name;
  std::int64_t nth = 0;  // among those of its name and process
  std::int64_t begin_us = 0;
  std::int64_t end_us = 0;
  bool is_open = false;  // it lasts to the end of its tape
};

// Hears what one process did, each thing once it has ended.
class MarkListener {
 public:
  virtual ~MarkListener() = default;

  // Every mark, before what it ends.
  virtual void take_mark(client::MarkKind /*kind*/, std::int64_t /*time_us*/) {}
  virtual void take_step(const DecodedStep& /*step*/) {}
  virtual void take_span(const DecodedSpan& /*span*/) {}
  virtual void take_loss(std::uint64_t /*marks*/, std::int64_t /*after_us*/) {}

  // At the end of the tape. If only its wait has begun, it begins and ends there.
  virtual void take_open_step(const DecodedStep& /*step*/, bool /*has_begun*/) {}
};

// Pairs the marks of one process into steps and spans.
class MarkDecoder {
 public:
  void take(const Mark& mark, std::int64_t time_us, MarkListener& listener);
  void take_loss(std::uint64_t marks, MarkListener& listener);

  // After marks that were not read: what was open may have ended unseen.
  void forget_open_steps() { threads_.clear(); }

  // Hands over what is still open.
  void finish(std::int64_t end_us, MarkListener& listener) const;

 private:
  struct Thread {
    std::optional<std::int64_t> wait_us;
    std::optional<std::int64_t> begin_us;
    std::uint64_t number = 0;  // of the step that has begun
  };

  void take_step_mark(const Mark& mark, std::int64_t time_us, MarkListener& listener);

  std::map<std::uint64_t, Thread> threads_;
  std::map<std::uint64_t, DecodedSpan> open_spans_;
  std::map<std::string, std::int64_t> spans_begun_;
  std::uint64_t steps_begun_ = 0;
  std::int64_t latest_us_ = 0;
};

}  // namespace gputape::inline model
