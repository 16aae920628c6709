#include "importers/inference/external_timestamps.hpp"

#include <algorithm>
#include <map>

#include "importers/input/limits.hpp"

namespace gputape::importers {
namespace {

bool opens_under_time_line(const LogRow& row) {
  return row.stamp && row.stamp->origin == Timestamp::Origin::line_above;
}

}  // namespace

bool seems_buffered(std::span<const LogRow> rows) {
  constexpr Millis kWithinBurstMs = 10;
  std::map<const GpuLabels*, size_t> counts;
  std::vector<Millis> pauses_ms;
  const Timestamp* previous = nullptr;
  bool has_fraction = false;
  for (const LogRow& row : rows) {
    if (!row.stamp) continue;
    if (row.stamp->origin != Timestamp::Origin::prefix) return false;
    ++counts[row.labels];
    has_fraction |= row.stamp->has_fraction;
    const Millis step_ms = previous ? std::abs(row.stamp->of_day_ms - previous->of_day_ms) : 0;
    if (step_ms > kWithinBurstMs) pauses_ms.push_back(step_ms);
    previous = &*row.stamp;
  }
  const auto crowds = [&](const auto& of) {
    const bool is_sure = of.first->identify() && (has_fraction || !pauses_ms.empty());
    return of.second > (pauses_ms.size() + 1) * (is_sure ? 3 : kMostGpusInTick);
  };
  if (std::none_of(counts.begin(), counts.end(), crowds)) return false;
  std::sort(pauses_ms.begin(), pauses_ms.end());
  // Many rows share a second whenever the times have no fractions.
  return pauses_ms.empty() || pauses_ms[pauses_ms.size() / 2] > (has_fraction ? 100 : 1000);
}

size_t count_time_lines(std::span<const LogRow> rows) {
  return static_cast<size_t>(std::count_if(rows.begin(), rows.end(), opens_under_time_line));
}

bool has_only_time_lines(std::span<const LogRow> rows) {
  const auto has_own = [](const LogRow& row) {
    return row.stamp && row.stamp->origin < Timestamp::Origin::line_above;
  };
  return count_time_lines(rows) > 0 && std::none_of(rows.begin(), rows.end(), has_own);
}

bool has_time_line_each_tick(std::span<const LogRow> rows) {
  std::map<const GpuLabels*, size_t> counts;
  for (const LogRow& row : rows) {
    if (opens_under_time_line(row)) counts.clear();
    if (++counts[row.labels] > (row.labels->identify() ? 1 : kMostGpusInTick)) return false;
  }
  return count_time_lines(rows) > 1;
}

}  // namespace gputape::importers
