#include "analysis/scope.hpp"

namespace gputape {

Periods unite(Periods ranges, Millis bridged) {
  std::sort(ranges.begin(), ranges.end(),
            [](TimeRange a, TimeRange b) { return a.from_ms < b.from_ms; });
  Periods united;
  for (const TimeRange range : ranges) {
    if (range.empty()) continue;
    if (united.empty() || range.from_ms > united.back().to_ms + bridged) {
      united.push_back(range);
    } else {
      united.back().to_ms = std::max(united.back().to_ms, range.to_ms);
    }
  }
  return united;
}

Millis length_of(const Periods& periods) {
  Millis length_ms = 0;
  for (const TimeRange period : periods) length_ms += period.length_ms();
  return length_ms;
}

bool Scope::holds(Millis time_ms) const {
  if (periods == nullptr) return range.holds(time_ms);
  const auto found = std::partition_point(periods->begin(), periods->end(),
                                          [&](TimeRange period) { return period.to_ms < time_ms; });
  return found != periods->end() && found->holds(time_ms);
}

}  // namespace gputape
