#include "model/metric.hpp"

#include <cmath>

namespace gputape::inline model {
namespace {

double scale_of(Metric metric) {
  static constexpr std::array<double, 4> kPowersOfTen{1, 10, 100, 1000};
  return kPowersOfTen[static_cast<size_t>(info(metric).decimals)];
}

}  // namespace

std::optional<Metric> metric_named(std::string_view name) {
  for (const Metric metric : kAllMetrics) {
    if (info(metric).name == name) return metric;
  }
  return std::nullopt;
}

std::string_view kind_name(MetricKind kind) {
  static constexpr std::array<std::string_view, 4> kNames{"window", "level", "counter", "mask"};
  return kNames[static_cast<size_t>(kind)];
}

std::optional<Stored> to_stored(Metric metric, double value) {
  if (std::isnan(value) || value < info(metric).lowest || value > info(metric).highest) {
    return std::nullopt;
  }
  return std::llround(value * scale_of(metric));
}

double from_stored(Metric metric, double stored) { return stored / scale_of(metric); }

}  // namespace gputape::inline model
