#include "analysis/series/ticks.hpp"

#include <gmock/gmock.h>

#include "support/made_tape.hpp"

namespace gputape::analysis {
namespace {

using TickValues = std::vector<std::optional<Stored>>;

std::map<Millis, TickValues> ticks_of(TapeSet tapes, const std::vector<Metric>& metrics) {
  std::map<Millis, TickValues> ticks;
  for_each_tick(tapes, {}, metrics, [&](const TickRow& tick) {
    EXPECT_TRUE(ticks.empty() || ticks.rbegin()->first < tick.time_ms);
    ticks[tick.time_ms] = tick.values;
  });
  return ticks;
}

TEST(Ticks, HoldASlowMetricUntilItIsOverdue) {
  MadeTape tape(3000);
  tape.gpu("GPU-a");
  tape.series(1, Metric::utilization_pct,
              [](Millis time_ms) { return time_ms == 300 ? std::nullopt : std::optional(50); });
  tape.writer.add({1, Metric::temperature_c}, {2, 40, 1000});
  tape.writer.add({1, Metric::temperature_c}, {1002, 41, 1000});
  auto ticks = ticks_of(tape_set(tape.reader()), {Metric::utilization_pct, Metric::temperature_c});
  EXPECT_EQ(ticks.size(), 30);
  EXPECT_EQ(ticks[900], (TickValues{50, 40}));
  EXPECT_EQ(ticks[1000], (TickValues{50, 41}));
  EXPECT_EQ(ticks[2600], (TickValues{50, std::nullopt}));
}

TEST(Ticks, PutTheGpusOfSimultaneousTapesSideBySideByIndex) {
  constexpr Millis kPastOnePartMs = 3'601'000;
  MadeTape first(kPastOnePartMs);
  first.gpu("GPU-b").index = 1;
  first.constant(1, Metric::utilization_pct, 11);
  MadeTape second(kPastOnePartMs, 270);
  second.gpu("GPU-a");
  second.constant(1, Metric::utilization_pct, 22);
  auto ticks = ticks_of(tape_set(first.reader(), second.reader()), {Metric::utilization_pct});
  EXPECT_EQ(ticks[100], (TickValues{std::nullopt, 11}));
  for (Millis time_ms = 200; time_ms <= kPastOnePartMs; time_ms += 100)
    ASSERT_EQ(ticks[time_ms], (TickValues{22, 11})) << time_ms;
}

}  // namespace
}  // namespace gputape::analysis
