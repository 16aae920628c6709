#pragma once

#include "analysis/tapes/scope.hpp"

namespace gputape::analysis {

// How one process's steps went over time. Its first step, which warms up, is left out.
class StepTiming {
 public:
  struct Batch {
    TimeRange when;
    std::int64_t count = 0;
    double step_ms = 0;  // sums
    double wait_ms = 0;
    double cycle_ms = 0;

    void add(const Batch& later);
  };

  // A step with the wait before it, up to where the next one's wait begins.
  struct Turn {
    std::int64_t number = 0;
    TimeRange wait;
    double wait_ms = 0;
    double step_ms = 0;
    double length_ms = 0;
  };

  enum class Place : std::uint8_t { between_steps, in_wait, in_step };

  // A time without any mark.
  struct Silence {
    TimeRange when{0, 0};
    Place place = Place::between_steps;
    std::int64_t steps_before = 0;
  };

  void take_step(std::optional<std::int64_t> wait_us, std::int64_t begin_us, std::int64_t end_us);

  // Any mark, or the end of the tape. `place` is where the process is from then on, if it moves.
  void take_sign_of_life(Millis time_ms, TimeRange range, std::optional<Place> place);

  // At most 16, of consecutive steps and all but the last of one size.
  const std::vector<Batch>& batches() const { return batches_; }
  Batch total() const;

  // At most 256, by their number. Every process keeps the same numbers, as far as it has room.
  const std::vector<Turn>& turns() const { return turns_; }

  // Waits for data that are long enough to show as a pause of the GPU.
  const Periods& long_waits() const { return long_waits_; }

  const Silence& longest_silence() const { return longest_; }
  Millis next_longest_silence_ms() const { return next_longest_ms_; }
  std::int64_t steps_begun() const { return steps_begun_; }

 private:
  void keep(const Turn& turn);

  std::optional<std::int64_t> last_end_us_;
  std::vector<Batch> batches_;
  std::int64_t batch_size_ = 1;
  Periods long_waits_;
  std::vector<Turn> turns_;
  std::optional<Turn> open_turn_;
  std::uint64_t most_lot_ = UINT64_MAX;

  std::int64_t steps_begun_ = 0;
  Millis last_sign_ms_ = 0;
  Place place_ = Place::between_steps;
  Silence longest_;
  Millis next_longest_ms_ = 0;
};

}  // namespace gputape::analysis
