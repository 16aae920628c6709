#include "analysis/marks/step_timing.hpp"

#include <utility>

namespace gputape::analysis {

void StepTiming::Batch::add(const Batch& later) {
  when = {count == 0 ? later.when.from_ms : when.from_ms, later.when.to_ms};
  count += later.count;
  step_ms += later.step_ms;
  wait_ms += later.wait_ms;
  cycle_ms += later.cycle_ms;
}

// By lot and not every nth, which would beat with ranks that are late in turn.
void StepTiming::keep(const Turn& turn) {
  constexpr size_t kMostTurns = 256;
  const auto loses = [&](const Turn& of) {
    return static_cast<std::uint64_t>(of.number) * 0x9E3779B97F4A7C15 > most_lot_;
  };
  if (loses(turn)) return;
  turns_.push_back(turn);
  if (turns_.size() <= kMostTurns) return;
  most_lot_ /= 2;
  std::erase_if(turns_, loses);
}

void StepTiming::take_step(std::optional<std::int64_t> wait_us, std::int64_t begin_us,
                           std::int64_t end_us) {
  constexpr size_t kMostBatches = 16;
  constexpr std::int64_t kLongWaitUs = 500'000;
  const auto previous_us = std::exchange(last_end_us_, end_us);
  if (!previous_us) return;
  const std::int64_t waited_us = std::max<std::int64_t>(0, begin_us - wait_us.value_or(begin_us));
  if (waited_us >= kLongWaitUs) long_waits_.push_back({*wait_us / 1000, begin_us / 1000});

  const auto in_ms = [](std::int64_t us) { return static_cast<double>(us) / 1000; };
  const TimeRange wait{(begin_us - waited_us) / 1000, begin_us / 1000};
  if (open_turn_) {
    open_turn_->length_ms = static_cast<double>(wait.from_ms - open_turn_->wait.from_ms);
    keep(*open_turn_);
  }
  const std::int64_t number = open_turn_ ? open_turn_->number + 1 : 1;
  open_turn_ = {number, wait, in_ms(waited_us), in_ms(end_us - begin_us), 0};

  if (batches_.size() == kMostBatches && batches_.back().count == batch_size_) {
    for (size_t i = 0; i < kMostBatches / 2; ++i) {
      batches_[i] = batches_[2 * i];
      batches_[i].add(batches_[2 * i + 1]);
    }
    batches_.resize(kMostBatches / 2);
    batch_size_ *= 2;
  }
  if (batches_.empty() || batches_.back().count == batch_size_) batches_.emplace_back();
  batches_.back().add({{*previous_us / 1000, end_us / 1000},
                       1,
                       in_ms(end_us - begin_us),
                       in_ms(waited_us),
                       in_ms(std::max<std::int64_t>(0, end_us - *previous_us))});
}

void StepTiming::take_sign_of_life(Millis time_ms, TimeRange range, std::optional<Place> place) {
  // Compiling and tuning make the first few steps as slow as a hang.
  constexpr std::int64_t kWarmUpSteps = 3;
  const TimeRange when = TimeRange{last_sign_ms_, time_ms}.within(range);
  if (steps_begun_ > kWarmUpSteps && when.length_ms() > next_longest_ms_) {
    next_longest_ms_ = std::min(when.length_ms(), longest_.when.length_ms());
    if (when.length_ms() > longest_.when.length_ms()) longest_ = {when, place_, steps_begun_};
  }
  last_sign_ms_ = time_ms;
  place_ = place.value_or(place_);
  steps_begun_ += place == Place::in_step ? 1 : 0;
}

StepTiming::Batch StepTiming::total() const {
  Batch all;
  for (const Batch& batch : batches_) all.add(batch);
  return all;
}

}  // namespace gputape::analysis
