// One log, kept in the ways that people keep them, gives one tape.

#include <unistd.h>

#include <thread>

#include "importers/fixtures.hpp"

namespace gputape::importers {
namespace {

std::string header() {
  return "timestamp, index, utilization.gpu [%], memory.used [MiB], power.draw [W]\n";
}
std::string first_tick() {
  return "2024/03/14 10:00:00.000, 0, 10 %, 1200 MiB, 100.25 W\n"
         "2024/03/14 10:00:00.002, 1, 20 %, 19818 MiB, 200.50 W\n";
}
std::string second_tick() {
  return "2024/03/14 10:00:01.000, 0, 30 %, 1300 MiB, 110.75 W\n"
         "2024/03/14 10:00:01.002, 1, 40 %, 19820 MiB, 210.00 W\n";
}
std::string clean() { return header() + first_tick() + second_tick(); }

std::string without_units() {
  return replaced(replaced(replaced(clean(), " %,", ","), " MiB,", ","), " W\n", "\n");
}

std::string each_line(const std::string& log, const std::string& before, const std::string& after) {
  std::string changed;
  for (const std::string_view line : split(trim(log), '\n')) {
    changed += fmt::format("{}{}{}\n", before, line, after);
  }
  return changed;
}

std::string utf16(std::string_view ascii, bool big) {
  std::string bytes;
  for (const char letter : ascii)
    bytes += big ? std::string{'\0', letter} : std::string{letter, '\0'};
  return bytes;
}

// Returns the notes.
std::string expect_as_clean(const std::string& log) {
  SCOPED_TRACE(printable(log));
  const Imported expected = imported(clean());
  const Imported got = imported(log);
  EXPECT_EQ(got.series, expected.series);
  EXPECT_EQ(got.facts.devices, expected.facts.devices);
  EXPECT_EQ(got.start(), expected.start());
  return got.notes;
}

TEST(Spelling, CleanLog) {
  const Imported log = imported(clean());
  EXPECT_EQ(log.report.rows, 4);
  EXPECT_EQ(log.report.gpus, 2U);
  EXPECT_EQ(log.notes, "");
  EXPECT_EQ(log.start(), "2024-03-14T10:00:00.000Z");
  EXPECT_EQ(log.facts.header.origin, "import");
  EXPECT_EQ(log.facts.ending.value().time_ms, 1002);
  EXPECT_THAT(log.times(2), ElementsAre(2, 1002));
  EXPECT_THAT(log.values(Metric::power_w), ElementsAre(100.25, 110.75));
  EXPECT_THAT(log.values(Metric::memory_used_mib, 2), ElementsAre(19818, 19820));
  EXPECT_EQ(log.gpu(2).index, 1);
  EXPECT_EQ(log.gpu().missing[Metric::fan_pct], "not in the log");
}

TEST(Spelling, EncodingsAndLineEnds) {
  const std::string windows = replaced(clean(), "\n", "\r\n");
  for (const std::string& log :
       {windows, replaced(clean(), "\n", "\r"), replaced(clean(), "\n", "\n\n"),
        std::string(trim(clean())), "\xEF\xBB\xBF" + clean(), "\xFF\xFE" + utf16(windows, false),
        "\xFE\xFF" + utf16(windows, true), utf16(windows, false),
        clean() + std::string(5000, '\0')}) {
    EXPECT_EQ(expect_as_clean(log), "");
  }
}

TEST(Spelling, EachPartInItsOwnEncoding) {
  const auto encodings = [](const std::string& text) {
    const std::string windows = replaced(text, "\n", "\r\n");
    return std::vector{text,
                       "\xEF\xBB\xBF" + windows,
                       utf16(windows, false),
                       utf16(text, true),
                       "\xFF\xFE" + utf16(windows, false),
                       "\xFE\xFF" + utf16(windows, true)};
  };
  for (const std::string& first : encodings(header())) {
    for (const std::string& second : encodings(first_tick())) {
      for (const std::string& third : encodings(second_tick()))
        EXPECT_EQ(expect_as_clean(fmt::format("{}{}{}", first, second, third)), "");
    }
  }
}

TEST(Spelling, Spreadsheets) {
  const std::string semicolons = replaced(without_units(), ", ", ";");
  std::string german = semicolons;
  for (const char* decimals : {"25", "50", "75", "00"}) {
    german = replaced(german, fmt::format(".{}\n", decimals), fmt::format(",{}\n", decimals));
  }
  for (const std::string& log :
       {without_units(), semicolons, german, replaced(german, ";198", ";19.8"),
        replaced(replaced(without_units(), " 19818,", "\"19,818\","), " 19820,", "\"19,820\","),
        replaced(german, "2024/03/14", "14.03.2024"), replaced(clean(), "2024/03/14", "3/14/24"),
        replaced(clean(), ", ", "\t"), each_line(replaced(clean(), ", ", "\",\""), "\"", "\""),
        each_line(clean(), "\"", "\""), each_line(clean(), ",", ",,") + ",,,,\n",
        replaced(without_units(), "[MiB]", "[Mi B]"), replaced(clean(), ", 1, ", ", 1.0, "),
        replaced(clean(), "utilization.gpu [%]", "Utilization GPU (%)")}) {
    EXPECT_EQ(expect_as_clean(log), "");
  }
}

TEST(Spelling, HeadersRepeatedLateOrChanged) {
  EXPECT_EQ(expect_as_clean(header() + first_tick() + header() + second_tick()), "");
  EXPECT_EQ(expect_as_clean(first_tick() + header() + second_tick()), "");
  EXPECT_EQ(expect_as_clean(header() + first_tick() +
                            "index, power.draw [mW], wait [us], memory.used, utilization.gpu, "
                            "timestamp\n"
                            "0, 110750, 5 us, 1300, 30, 2024/03/14 10:00:01.000\n"
                            "1, 210000, 5 us, 19820, 40, 2024/03/14 10:00:01.002\n"),
            "Left out 1 column: \"wait [us]\".");
  for (const std::string column : {"pstate", "ecc.errors.l2_cache"}) {
    EXPECT_EQ(expect_as_clean(header() + first_tick() + column + ", " + header() +
                              each_line(second_tick(), "P0, ", "")),
              fmt::format("Left out 1 column: \"{}\".", column));
  }
}

TEST(Spelling, OtherTextIsSkippedAndCounted) {
  EXPECT_THAT(
      expect_as_clean("Run 7\n$ nvidia-smi --query-gpu=timestamp,index,power.draw --format=csv\n" +
                      header() + first_tick() + "No devices were found\n" + second_tick()),
      HasSubstr("Skipped 3 lines with no readings (first on line 1: \"Run 7\")"));
  expect_as_clean(header() + first_tick() + "pid, used_gpu_memory [MiB]\n77, 500 MiB\n" + header() +
                  second_tick());
}

TEST(Spelling, RunAppendedToACutRow) {
  const std::string row = "2024/03/14 10:00:00.500, 0, 99 %, 9999 MiB, 999.99 W";
  for (size_t length = 1; length <= row.size(); ++length) {
    const std::string cut = header() + first_tick() + row.substr(0, length);
    EXPECT_EQ(expect_as_clean(cut + header() + second_tick()), "Skipped 1 row cut short (line 4).");
    expect_as_clean(cut + replaced(header(), "\n", ", pstate\n") +
                    each_line(second_tick(), "", ", P0"));
  }
}

TEST(Spelling, ACutAnywhereInventsNothing) {
  for (const std::string& log : {clean(), without_units()}) {
    const Imported whole = imported(log);
    for (size_t length = log.find("2024/03/14 10:00:01"); length < log.size(); ++length) {
      for (const size_t zeros : {0, 64}) {
        for (const auto& [key, samples] :
             imported(log.substr(0, length) + std::string(zeros, '\0')).series) {
          for (size_t i = 0; i < samples.size(); ++i) {
            EXPECT_EQ(samples[i].value, whole.series.at(key).at(i).value) << length;
          }
        }
      }
    }
  }
}

TEST(Spelling, TimeBeforeEachLine) {
  for (const char* prefix :
       {"11:00:00 ", "1710410400.123456 ", "1710410400123456789 ", "[2024-03-14 11:00:00.123456] ",
        "Mar 14 11:00:00 ", "Thu Mar 14 11:00:00 CET 2024: ", "2024-03-14T11:00:00+01:00\t"}) {
    EXPECT_EQ(expect_as_clean(each_line(clean(), prefix, "")), "");
  }
}

TEST(Spelling, APipeThatGivesAByteAtATime) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const os::Fd reading(ends[0]);
  const std::jthread writer([writing = os::Fd(ends[1])] {
    for (const char byte : utf16(header(), false) + first_tick() + utf16(second_tick(), false))
      os::write_all(writing.get(), {&byte, 1});
  });
  EXPECT_EQ(imported_from(reading.get()).series, imported(clean()).series);
}

}  // namespace
}  // namespace gputape::importers
