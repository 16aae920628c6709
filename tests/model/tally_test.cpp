#include "model/tally.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace gputape {
namespace {

using enum MetricKind;

Tally tally_of(MetricKind kind, const std::vector<Sample>& samples, TimeRange range = {}) {
  TallyBuilder builder(kind, range);
  for (const Sample& sample : samples) builder.add(sample);
  return builder.tally();
}

std::vector<Sample> uneven() { return {{0, 10, 100}, {100, 20, 100}, {400, 50, 100}}; }

TEST(Tally, AWindowCoversTheTimeBeforeItsReading) {
  const Tally tally = tally_of(window, uneven());
  EXPECT_EQ(tally.count, 3);
  EXPECT_EQ(tally.covered_ms, 400);
  EXPECT_EQ(tally.plain_sum, 80);
  EXPECT_EQ(tally.weighted_sum, 20 * 100 + 50 * 300);
  EXPECT_EQ(tally.weighted_squares, 400 * 100 + 2500 * 300);
  EXPECT_EQ(tally.lowest, 10);
  EXPECT_EQ(tally.histogram.percentile(0.5), 50);
}

TEST(Tally, ALevelHoldsUntilTheNextReading) {
  const Tally tally = tally_of(level, uneven());
  EXPECT_EQ(tally.weighted_sum, 10 * 100 + 20 * 300);
  EXPECT_EQ(tally.highest, 50);
  EXPECT_EQ(tally.histogram.percentile(0.25), 10);
  EXPECT_EQ(tally.histogram.percentile(1), 20);
}

TEST(Tally, ACounterCountsAcrossGapsButNotAcrossAFall) {
  const Tally tally =
      tally_of(counter, {{0, 5, 100}, {9000, 105, 100}, {9100, 2, 100}, {9200, 9, 100}});
  EXPECT_EQ(tally.weighted_sum, 107);
  EXPECT_EQ(tally.covered_ms, 9100);
}

TEST(Tally, AMaskKeepsEveryBit) {
  const Tally tally = tally_of(mask, {{0, 4, 100}, {100, 64, 100}, {200, 1, 100}});
  EXPECT_EQ(tally.highest, 69);
  EXPECT_EQ(tally.covered_ms, 200);
  EXPECT_EQ(tally.weighted_sum, 0);
}

TEST(Tally, AGapIsOverFiveOfTheLongerInterval) {
  for (const MetricKind kind : {window, level, mask}) {
    EXPECT_EQ(tally_of(kind, {{0, 1, 100}, {500, 1, 100}}).covered_ms, 500);
    EXPECT_EQ(tally_of(kind, {{0, 1, 100}, {501, 1, 100}}).covered_ms, 0);
    EXPECT_EQ(tally_of(kind, {{0, 1, 100}, {501, 1, 200}}).covered_ms, 501);
  }
}

TEST(Tally, OneReadingCoversNoTime) {
  const Tally tally = tally_of(level, {{7, 42, 100}});
  EXPECT_EQ(tally.highest, 42);
  EXPECT_EQ(tally.covered_ms, 0);
  EXPECT_EQ(tally.histogram.percentile(0.5), std::nullopt);
}

TEST(Tally, ARangeClipsTheWeights) {
  EXPECT_EQ(tally_of(window, uneven(), {50, 200}).weighted_sum, 20 * 50 + 50 * 100);
  EXPECT_EQ(tally_of(level, uneven(), {50, 200}).weighted_sum, 10 * 50 + 20 * 100);
  EXPECT_DOUBLE_EQ(tally_of(counter, uneven(), {50, 200}).weighted_sum, 5 + 10);
  for (const MetricKind kind : {window, level, counter, mask}) {
    EXPECT_EQ(tally_of(kind, uneven(), {50, 200}).covered_ms, 150);
    EXPECT_EQ(tally_of(kind, uneven(), {50, 200}).count, 1);
    EXPECT_TRUE(tally_of(kind, uneven(), {401, 900}).empty());
    EXPECT_TRUE(tally_of(kind, uneven(), {300, 200}).empty());
  }
}

TEST(Tally, ARangeBetweenReadingsTakesTheOneThatDescribesIt) {
  EXPECT_EQ(tally_of(window, uneven(), {200, 300}).lowest, 50);
  EXPECT_EQ(tally_of(level, uneven(), {200, 300}).highest, 20);
}

TEST(Tally, PoolingAddsNoTimeBetweenTheTallies) {
  Tally pooled = tally_of(level, {{500, 99, 100}, {600, 1, 100}});
  pooled.pool(level, tally_of(level, uneven()));
  pooled.pool(level, {});
  EXPECT_EQ(pooled.covered_ms, 500);
  EXPECT_EQ(pooled.first->time_ms, 0);
  EXPECT_EQ(pooled.last->time_ms, 600);
  EXPECT_EQ(pooled.histogram.percentile(1), 99);
}

RC_GTEST_PROP(Tally, StretchesJoinIntoTheWhole, ()) {
  const auto kind = *rc::gen::element(window, level, counter, mask);
  TallyBuilder whole(kind);
  TallyBuilder joined(kind);
  TallyBuilder stretch(kind);
  Millis time_ms = 0;
  for (const std::uint16_t value : *rc::gen::arbitrary<std::vector<std::uint16_t>>()) {
    time_ms += *rc::gen::element(0, 100, 130, 700);
    const Sample sample{time_ms, value, *rc::gen::element(100, 200)};
    whole.add(sample);
    stretch.add(sample);
    if (*rc::gen::element(0, 1, 2) != 0) continue;
    joined.add(stretch.tally());
    stretch = TallyBuilder(kind);
  }
  joined.add(stretch.tally());
  RC_ASSERT(joined.tally() == whole.tally());
}

RC_GTEST_PROP(Histogram, APercentileIsAReadingWithinOnePartIn64,
              (std::vector<std::uint32_t> values)) {
  RC_PRE(!values.empty());
  Histogram histogram;
  for (const Stored value : values) histogram.add(value, 100);
  std::sort(values.begin(), values.end());
  for (size_t rank = 0; rank < values.size(); ++rank) {
    const double share = (static_cast<double>(rank) + 0.5) / static_cast<double>(values.size());
    const Stored exact = values[rank];
    const Stored found = histogram.percentile(share).value();
    RC_ASSERT(found >= exact);
    RC_ASSERT(found <= exact + (exact < 128 ? 0 : exact / 64));
    RC_ASSERT(std::binary_search(values.begin(), values.end(), found));
  }
}

}  // namespace
}  // namespace gputape
