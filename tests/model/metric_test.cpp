#include "model/metric.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace gputape {
namespace {

TEST(MetricTable, EachNameFindsItsOwnRow) {
  for (const Metric metric : kAllMetrics) EXPECT_EQ(metric_named(info(metric).name), metric);
  EXPECT_EQ(metric_named("power"), std::nullopt);
  EXPECT_EQ(metric_named("energy_j"), Metric::energy_j);
}

TEST(MetricTable, StoresTheWholeValidRangeAndNothingElse) {
  for (const Metric metric : kAllMetrics) {
    const MetricInfo& row = info(metric);
    SCOPED_TRACE(row.name);
    for (const double value : {row.lowest, row.highest}) {
      EXPECT_EQ(from_stored(metric, static_cast<double>(to_stored(metric, value).value())), value);
    }
    for (const double value : {row.lowest - 1, row.highest + 1, std::nan(""), HUGE_VAL}) {
      EXPECT_EQ(to_stored(metric, value), std::nullopt);
    }
  }
}

TEST(MetricTable, RoundsToTheResolution) {
  EXPECT_EQ(to_stored(Metric::power_w, 631.946), 63195);
  EXPECT_DOUBLE_EQ(from_stored(Metric::power_w, 63190), 631.9);
  EXPECT_DOUBLE_EQ(from_stored(Metric::memory_used_mib, 81559), 81559);
}

}  // namespace
}  // namespace gputape
