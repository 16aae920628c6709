#pragma once

#include <random>

#include "support/made_run.hpp"

namespace gputape {

// A run whose Python processes go through loops, and are sampled at uneven times.
class LoopingRun : public MadeRun {
 public:
  struct Part {
    Millis length_ms;
    Stack stack;
  };

  explicit LoopingRun(double length_s, unsigned seed = 0) : MadeRun(length_s), random_(seed) {}

  void loop(TimeRange when, const std::vector<Part>& parts, Millis interval_ms = 50,
            const PythonThread& thread = {100, 1, 1, true}) {
    Millis round_ms = 0;
    for (const Part& part : parts) round_ms += part.length_ms;
    for (Millis time_ms = when.from_ms; time_ms < when.to_ms;
         time_ms += (interval_ms / 2) + (static_cast<Millis>(random_()) % (interval_ms + 1))) {
      auto part = parts.begin();
      for (Millis left_ms = (time_ms - when.from_ms) % round_ms; left_ms >= part->length_ms; ++part)
        left_ms -= part->length_ms;
      writer.add(StackSample{time_ms, interval_ms, thread, part->stack});
    }
  }

 private:
  std::mt19937 random_;
};

}  // namespace gputape
