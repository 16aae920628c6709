#include "views/page/legend.hpp"

namespace gputape::views {
namespace {

analysis::History last_minute(analysis::History::Shape shape, Millis now_ms) {
  // The minute's start is off by half of this at most.
  constexpr Millis kStepMs = 100;
  shape.step_ms = kStepMs;
  return {{now_ms - kLegendMs, now_ms}, std::move(shape)};
}

// The mean of the GPUs in the pooled curves that have a reading now.
std::optional<double> pooled_current(const analysis::History& history, Metric metric) {
  double sum = 0;
  double count = 0;
  for (const analysis::GpuHistory& gpu : history.gpus()) {
    const auto value = gpu.current(metric, history.range().to_ms);
    if (!value || gpu.is_left_out) continue;
    sum += static_cast<double>(*value);
    count += 1;
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

}  // namespace

Legend::Legend(analysis::TapeSet& tapes, analysis::History::Shape shape, Millis now_ms)
    : minute_(last_minute(std::move(shape), now_ms)) {
  minute_.read(tapes);
}

Legend::Row Legend::row(Metric metric, size_t line) const {
  const TimeRange since{minute_.range().from_ms, TimeRange::kForever};
  if (const auto& pooled = minute_.pooled(metric))
    return {pooled_current(minute_, metric), pooled->merged(since)};
  const analysis::GpuHistory& gpu = minute_.gpus()[line];
  const auto last = gpu.current(metric, minute_.range().to_ms);
  const auto& curve = gpu.series[metric].curve;
  return {last ? std::optional(static_cast<double>(*last)) : std::nullopt,
          curve ? curve->merged(since) : analysis::Buckets::Cell{}};
}

}  // namespace gputape::views
