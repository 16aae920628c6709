#include "analysis/rows.hpp"

#include <gmock/gmock.h>

#include "support/made_tape.hpp"

namespace gputape {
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
  for (const Millis late_ms : {1000, 10'000, 60'000}) {
    const auto rows = rows_with_opening_written_at(late_ms);
    EXPECT_TRUE(std::is_sorted(rows.begin(), rows.end())) << late_ms;
    EXPECT_EQ(rows.size(), late_ms / 100 + 1);
  }
}

}  // namespace
}  // namespace gputape
