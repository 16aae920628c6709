#include "analysis/series/rows.hpp"

#include <gmock/gmock.h>

#include <random>

#include "support/made_tape.hpp"

namespace gputape::analysis {
namespace {

// A tape whose tensor series opens at 3 ms, in the block that holds its reading at `late_ms`.
std::vector<std::pair<Millis, bool>> rows_with_opening_written_at(Millis late_ms) {
  MadeTape tape(late_ms);
  tape.gpu("GPU-a");
  for (Millis time_ms = 0; time_ms <= late_ms; time_ms += 100) {
    if (time_ms % 1000 == 0) tape.writer.flush();
    tape.writer.add({1, Metric::utilization_pct}, {time_ms, 50, 100});
  }
  tape.writer.add({1, Metric::tensor_active_pct}, {3, 400, 1000});
  tape.writer.add({1, Metric::tensor_active_pct}, {late_ms, 400, 1000});
  TapeSet tapes = tape_set(tape.reader());
  std::vector<std::pair<Millis, bool>> rows;
  for_each_row(tapes, {}, [&](const Row& row) {
    rows.emplace_back(row.time_ms, row.values[Metric::tensor_active_pct].has_value());
  });
  return rows;
}

TEST(Rows, TakeAReadingThatALaterBlockHoldsAtItsTime) {
  const auto rows = rows_with_opening_written_at(1000);
  ASSERT_EQ(rows.size(), 11);
  EXPECT_EQ(rows.front(), std::pair(Millis{0}, true));
  EXPECT_EQ(rows.back(), std::pair(Millis{1000}, true));
}

TEST(Rows, NeverGoBackInTime) {
  for (const Millis late_ms : {1000, 10'000, 60'000, 600'000}) {
    const auto rows = rows_with_opening_written_at(late_ms);
    EXPECT_TRUE(std::is_sorted(rows.begin(), rows.end())) << late_ms;
    EXPECT_EQ(rows.size(), late_ms / 100 + 1);
    EXPECT_EQ(rows.front(), std::pair(Millis{0}, true)) << late_ms;
  }
}

TEST(Rows, HoldEveryReadingHoweverTheSeriesAreCutIntoBlocks) {
  constexpr Millis kRows = 400;
  const std::array metrics{Metric::utilization_pct, Metric::memory_used_mib, Metric::power_w};
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    // Each time comes twice, and a reading's value is the number of its row.
    MadeTape tape(kRows * 500);
    tape.gpu("GPU-a");
    std::array<Millis, 3> next{};
    while (*std::min_element(next.begin(), next.end()) < kRows) {
      const size_t series = random() % metrics.size();
      for (size_t left = random() % 60; left > 0 && next[series] < kRows; --left) {
        const Millis row = next[series]++;
        tape.writer.add({1, metrics[series]}, {row / 2 * 1000, row, 1000});
      }
      if (random() % 2 == 0) tape.writer.flush();
    }
    TapeSet tapes = tape_set(tape.reader(round % 2 == 0));
    Millis count = round % 4 < 2 ? 0 : 100;
    for_each_row(tapes, {count * 500, TimeRange::kForever}, [&](const Row& row) {
      EXPECT_EQ(row.time_ms, count / 2 * 1000);
      for (const Metric metric : metrics) EXPECT_EQ(row.values[metric], count);
      ++count;
    });
    ASSERT_EQ(count, kRows);
  }
}

}  // namespace
}  // namespace gputape::analysis
