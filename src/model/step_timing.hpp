#pragma once

#include "model/mark_decoder.hpp"

namespace gputape::inline model {

// How one process's steps went over time. Its first step, which warms up, is left out.
class StepTiming {
 public:
  static constexpr size_t kMostBatches = 64;
  static constexpr size_t kMostTurns = 256;
  static constexpr int kMostBits = 62;

  struct Extremes {
    std::int64_t least_us = 0;
    std::int64_t most_us = 0;
  };

  struct Batch {
    TimeRange when;
    std::int64_t count = 0;
    double step_ms = 0;  // sums
    double wait_ms = 0;
    double cycle_ms = 0;
    std::int64_t first = 0;  // the `nth` of its first step
    std::int64_t waits = 0;  // how many of its steps had one
    Extremes step = {};
    Extremes wait = {};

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

  using Place = StepPlace;
  using Silence = model::Silence;

  // Batches and turns go by the steps' numbers, so those of two stretches join into exactly those
  // of the whole.
  struct Parts {
    int batch_bits = 0;  // a whole batch has 2 to this power steps
    std::vector<Batch> batches;
    int lot_bits = 0;  // and one turn is kept in 2 to this power
    std::vector<Turn> turns;
    std::vector<TimeRange> long_waits;
    Silence longest;
    Millis next_longest_ms = 0;
  };

  StepTiming() = default;
  explicit StepTiming(Parts parts) : parts_(std::move(parts)) {}

  void take_step(const DecodedStep& step);
  void take_silence(const Silence& silence);
  void add(const StepTiming& later);

  const Parts& parts() const { return parts_; }

  // At most 16, of consecutive steps, and all but the first and the last of one size.
  std::vector<Batch> batches() const;
  Batch total() const;

  // By their number. Every process keeps the same numbers, as far as it has room.
  const std::vector<Turn>& turns() const { return parts_.turns; }

  // Waits for data that are long enough to show as a pause of the GPU.
  const std::vector<TimeRange>& long_waits() const { return parts_.long_waits; }

  const Silence& longest_silence() const { return parts_.longest; }
  Millis next_longest_silence_ms() const { return parts_.next_longest_ms; }

  // Before the last silence.
  std::int64_t steps_begun() const { return steps_begun_; }

 private:
  bool wins_lot(std::int64_t number) const;
  void keep(const Turn& turn);
  void draw_lots(int bits);

  Parts parts_;
  std::int64_t steps_begun_ = 0;
};

}  // namespace gputape::inline model
