// What is done a column at a time must be what is done a reading at a time.

#include <gtest/gtest.h>

#include <random>

#include "fixtures.hpp"

namespace gputape::tape {
namespace {

TEST(Columns, AreTalliedAndWrittenAsTheirReadingsAre) {
  std::mt19937 random(1);
  for (const Metric metric :
       {Metric::power_w, Metric::fan_pct, Metric::energy_j, Metric::clock_event_reasons}) {
    const SeriesKey key{1, metric};
    std::array<std::string, 2> tapes;
    TapeWriter singly(appending_to(tapes[0]), {}, {2, 2});
    TapeWriter at_once(appending_to(tapes[1]), {}, {2, 2});
    TallyBuilder of_readings(info(metric).kind, {5'000, 900'000});
    TallyBuilder of_columns = of_readings;
    Millis now = 0;
    for (int block = 0; block < 300; ++block) {
      const Stored span = Stored{1} << random() % 20;
      const Stored lowest = block % 10 == 0 ? -3 : static_cast<Stored>(random() % 300);
      std::vector<Millis> times(1 + random() % 60);
      std::vector<Stored> values;
      for (Millis& time : times) {
        time = now += random() % 30 == 0 ? 2000 : 50 * static_cast<Millis>(random() % 4);
        values.push_back(lowest + static_cast<Stored>(random()) % span);
      }
      const Column column{key, block % 7 == 0 ? 1000 : 100, times, values};
      for (size_t i = 0; i < column.size(); ++i) {
        of_readings.add(column[i]);
        singly.add(key, column[i]);
      }
      of_columns.add(column);
      at_once.add(column);
      ASSERT_EQ(of_columns.tally(), of_readings.tally()) << info(metric).name << block;
    }
    EXPECT_EQ(tapes[0], tapes[1]);
  }
}

TEST(Columns, LoseOnlyTheReadingsThatGoBack) {
  std::string bytes;
  TapeWriter writer(appending_to(bytes), {});
  const std::vector<Millis> times{5, 9, 7, 10};
  writer.add(Column{kPower, 100, times, times});
  writer.add(Column{kPower, 100, times, times});
  writer.flush();
  const std::vector<Sample> kept{{5, 5, 100}, {9, 9, 100}, {10, 10, 100}, {10, 10, 100}};
  EXPECT_EQ(Contents(open_bytes(bytes)).series.at(kPower), kept);
}

TEST(MiddlingTape, IsReadThroughRollupsUnlessItIsDamaged) {
  std::string bytes;
  TapeWriter writer(appending_to(bytes), {}, {4, 4});
  std::mt19937_64 random(1);
  for (Millis now = 0; bytes.size() < 5 << 20; ++now) {
    writer.add({1, Metric::clock_event_reasons}, {now, static_cast<Stored>(random() >> 14), 1});
  }
  EXPECT_GT(Statistics(open_bytes(bytes)).rollups_offered, 0U);
  bytes[bytes.size() / 3] ^= 1;
  EXPECT_TRUE(damaged(open_bytes(bytes).facts()));
}

}  // namespace
}  // namespace gputape::tape
