#include "analysis/tapes/scope.hpp"

namespace gputape::analysis {
namespace {

Periods::const_iterator first_after(const Periods& periods, Millis time_ms) {
  return std::partition_point(periods.begin(), periods.end(),
                              [&](TimeRange period) { return period.to_ms <= time_ms; });
}

}  // namespace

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

std::vector<double> lengths_ms_of(const Periods& periods) {
  std::vector<double> lengths_ms;
  lengths_ms.reserve(periods.size());
  for (const TimeRange period : periods)
    lengths_ms.push_back(static_cast<double>(period.length_ms()));
  return lengths_ms;
}

Millis length_within(const Periods& periods, TimeRange range) {
  Millis length_ms = 0;
  for (auto period = first_after(periods, range.from_ms);
       period != periods.end() && period->from_ms < range.to_ms; ++period) {
    length_ms += period->within(range).length_ms();
  }
  return length_ms;
}

Periods without(const Periods& periods, const Periods& holes) {
  Periods left;
  for (TimeRange rest : periods) {
    for (auto hole = first_after(holes, rest.from_ms);
         hole != holes.end() && hole->from_ms < rest.to_ms; ++hole) {
      if (hole->from_ms > rest.from_ms) left.push_back({rest.from_ms, hole->from_ms});
      rest.from_ms = hole->to_ms;
    }
    if (rest.length_ms() > 0) left.push_back(rest);
  }
  return left;
}

bool Scope::holds(Millis time_ms) const {
  if (periods == nullptr) return range.holds(time_ms);
  const auto found = std::partition_point(periods->begin(), periods->end(),
                                          [&](TimeRange period) { return period.to_ms < time_ms; });
  return found != periods->end() && found->holds(time_ms);
}

}  // namespace gputape::analysis
