#include "analysis/summary/statistics.hpp"

#include <cmath>

namespace gputape::analysis {

std::optional<Statistics> statistics_of(Metric metric, const Tally& tally) {
  if (tally.empty()) return std::nullopt;
  const auto in_unit = [metric](auto stored) {
    return from_stored(metric, static_cast<double>(stored));
  };
  Statistics statistics;
  statistics.min = in_unit(tally.lowest);
  statistics.max = in_unit(tally.highest);
  statistics.last = in_unit(tally.last->value);
  statistics.count = tally.count;
  statistics.covered_s = to_seconds(tally.covered_ms);
  if (tally.lowest == tally.highest) {
    statistics.mean = statistics.min;
    statistics.p50 = statistics.p95 = statistics.min;
    statistics.sd = 0;
  } else if (tally.covered_ms == 0) {
    statistics.mean =
        in_unit(tally.plain_sum / static_cast<double>(std::max<std::int64_t>(tally.count, 1)));
  } else {
    const auto covered_ms = static_cast<double>(tally.covered_ms);
    const double mean = tally.weighted_sum / covered_ms;
    const double variance = tally.weighted_squares / covered_ms - mean * mean;
    statistics.mean = in_unit(mean);
    statistics.sd = in_unit(std::sqrt(std::max(0.0, variance)));
    if (const auto p50 = tally.histogram.percentile(0.5)) statistics.p50 = in_unit(*p50);
    if (const auto p95 = tally.histogram.percentile(0.95)) statistics.p95 = in_unit(*p95);
  }
  return statistics;
}

}  // namespace gputape::analysis
