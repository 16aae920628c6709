#pragma once

#include "model/samples.hpp"

namespace gputape {

// Ascending, and apart from each other.
using Periods = std::vector<TimeRange>;

// The union of any ranges. Those no more than `bridged` apart become one.
Periods unite(Periods ranges, Millis bridged = 0);
Millis length_of(const Periods& periods);

// The time that figures are about: a range, or only the marked periods of one.
struct Scope {
  TimeRange range;
  const Periods* periods = nullptr;
  Millis lag_ms = 0;  // how much later a sensor shows what happened in a period

  size_t size() const { return periods != nullptr ? periods->size() : 1; }
  TimeRange operator[](size_t i) const {
    return periods != nullptr ? (*periods)[i].shifted(lag_ms).within(range) : range;
  }
  bool holds(Millis time_ms) const;
};

}  // namespace gputape
