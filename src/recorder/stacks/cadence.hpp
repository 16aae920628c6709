#pragma once

#include <optional>
#include <random>

#include "base/time.hpp"

namespace gputape::recorder {

// When samples are due. A phase goes through one turn in each interval, however that changes, and a
// sample falls at a random point of each turn. So any instant is sampled with a chance of one in
// the interval then in force, no rhythm of the job's can be met, and no gap exceeds two intervals.
class Cadence {
 public:
  explicit Cadence(std::uint64_t seed);

  // From now on. With none the phase stands still.
  void set_interval(std::optional<Millis> interval_ms) { interval_ms_ = interval_ms; }

  // Lets that much time pass. Gives the weight of a sample taken now, or 0 if none is due.
  Millis advance(Millis by_ms);

  // Until the next is due.
  std::optional<Millis> wait_ms() const;

 private:
  double draw();

  std::minstd_rand random_;
  std::optional<Millis> interval_ms_;
  double phase_ = 0;  // from the start of the turn that holds the next sample
  double point_;
};

}  // namespace gputape::recorder
