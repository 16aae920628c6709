#pragma once

#include "model/samples.hpp"

namespace gputape::analysis {

// Ascending, and apart from each other.
using Periods = std::vector<TimeRange>;

inline void append(Periods& to, const Periods& more) {
  to.insert(to.end(), more.begin(), more.end());
}

// The union of any ranges. Those no more than `bridged` apart become one.
Periods unite(Periods ranges, Millis bridged = 0);
Millis length_of(const Periods& periods);
std::vector<double> lengths_ms_of(const Periods& periods);
Millis length_within(const Periods& periods, TimeRange range);

// The time in `periods` that is not in `holes`.
Periods without(const Periods& periods, const Periods& holes);

// The time that is in both.
inline Periods overlap(const Periods& a, const Periods& b) { return without(a, without(a, b)); }

// The time that figures are about: a range, or only the marked periods of one.
struct Scope {
  TimeRange range;
  const Periods* periods = nullptr;
  Millis lag_ms = 0;     // how much later a sensor shows what happened in a period
  Millis settle_ms = 0;  // for how long into a period a level may be one that was read before it

  size_t size() const { return periods != nullptr ? periods->size() : 1; }
  TimeRange operator[](size_t i) const {
    if (periods == nullptr) return range;
    TimeRange period = (*periods)[i].shifted(lag_ms);
    period.from_ms += std::min(settle_ms, period.length_ms() * 9 / 10);
    return period.within(range);
  }
  bool holds(Millis time_ms) const;

  // For memory that is read at this interval, so that no period has the peak of the time before it.
  Scope settled(Millis interval_ms) const { return {range, periods, 0, interval_ms * 5 / 4}; }
};

}  // namespace gputape::analysis
