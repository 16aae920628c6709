// Logs of many batches, and logs that come slowly.

#include <unistd.h>

#include <random>

#include "importers/fixtures.hpp"

namespace gputape::importers {
namespace {

// Three GPUs that take turns, at 10 Hz with an hour's gap.
std::string rows_in_turn(Millis ticks) {
  std::string log = "timestamp, utilization.gpu, temperature.gpu\n";
  for (Millis i = 0; i < 3 * ticks; ++i) {
    const Millis tick = i / 3;
    log += fmt::format("{}, {}, {}\n", at(100 * tick + i % 3 + (tick >= 20 ? 3'600'000 : 0)), i % 3,
                       40 + tick % 7);
  }
  return log;
}

TEST(LongLog, LosesNoRowBetweenBatches) {
  std::vector<ImportProgress> calls;
  ImportOptions options;
  options.progress = [&](const ImportProgress& progress) { calls.push_back(progress); };
  const std::string text = rows_in_turn(10'000);
  const Imported log = imported(text, options);
  for (SourceId gpu = 0; gpu < 3; ++gpu) {
    EXPECT_EQ(log.utilization(gpu + 1), Values(10'000, gpu));
    EXPECT_EQ(log.tally(Metric::utilization_pct, gpu + 1).covered_ms, 100 * 9998);
  }
  ASSERT_GT(calls.size(), 3U);
  EXPECT_LT(calls.front().bytes, text.size() / 2);
  EXPECT_EQ(calls.front().all_bytes, text.size());
  EXPECT_EQ(calls.back().rows, 30'000);
  EXPECT_TRUE(calls.back().is_over);
}

TEST(LongLog, AFailureToWriteComesBack) {
  const os::Fd file = file_of(rows_in_turn(10'000));
  size_t blocks = 0;
  const tape::TapeSink fills_up = [&](std::string_view /*bytes*/, tape::RecordType type) {
    if (type == tape::RecordType::samples && ++blocks == 40) throw Error("the disk is full");
    return true;
  };
  EXPECT_THAT([&] { import_log(file.get(), "gpu.csv", {}, fills_up); },
              testing::ThrowsMessage<Error>(HasSubstr("the disk is full")));
}

// A space before each comma keeps a row off the short cut for plain ones.
TEST(LongLog, TheShortCutChangesNothing) {
  const std::vector<std::string> cells{"0",
                                       "7",
                                       "100",
                                       "101",
                                       "007",
                                       "50 %",
                                       "50 W",
                                       "50  W",
                                       "50W",
                                       "50.5",
                                       "50.25",
                                       "50.25 W",
                                       "50.",
                                       "50.256",
                                       "19.818",
                                       "19818 MiB",
                                       "1 MiBs",
                                       "0.00",
                                       "99999999999999999999",
                                       "1e2",
                                       "-1",
                                       "[N/A]",
                                       "",
                                       "0x4",
                                       "5 000"};
  std::mt19937 random(1);
  const auto any = [&] { return cells[random() % cells.size()]; };
  std::string log =
      "timestamp, utilization.gpu, memory.used, power.draw.instant, power.draw, energy_j, index\n";
  for (Millis i = 0; i < 3000; ++i) {
    log += fmt::format("{}, {}, {}, {}, {}, {}, {}\n", at(i * 777), any(), any(), any(), any(),
                       any(), random() % 3);
  }
  const Imported plain = imported(log);
  const Imported spaced = imported(replaced(replaced(log, ",", " ,"), "/03/", "/3/"));
  EXPECT_EQ(plain.report.rows, 3000);
  EXPECT_EQ(plain.series, spaced.series);
  EXPECT_EQ(plain.facts.devices, spaced.facts.devices);
  EXPECT_EQ(plain.notes, spaced.notes);
}

// Each piece is sent when the importer has waited in vain for more.
TEST(LongLog, PausesInAPipeChangeNothing) {
  const std::string text = rows_in_turn(80);
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const os::Fd reading(ends[0]);
  os::Fd writing(ends[1]);
  std::string_view rest = text;
  const auto send = [&](size_t bytes) {
    if (rest.empty()) writing.reset();
    if (writing) os::write_all(writing.get(), rest.substr(0, bytes));
    rest.remove_prefix(std::min(bytes, rest.size()));
  };
  send(100);
  ImportOptions options;
  options.progress = [&](const ImportProgress& /*progress*/) { send(text.size() / 3); };
  EXPECT_EQ(imported_from(reading.get(), options).series, imported(text).series);
}

}  // namespace
}  // namespace gputape::importers
