#include <filesystem>

#include "base/units.hpp"
#include "importers/fixtures.hpp"
#include "os/system/environment.hpp"

namespace gputape::importers {
namespace {

std::string log_at(const std::vector<std::string>& stamps) {
  std::string log = "timestamp, index, utilization.gpu\n";
  for (const std::string& stamp : stamps) log += fmt::format("\"{}\", 0, 50\n", stamp);
  return log;
}

TEST(Time, Spellings) {
  for (const char* stamp :
       {"2024/03/14 15:04:05.000", "2024-03-14T16:04:05+01:00", "14.03.2024 15:04:05",
        "3/14/2024 3:04:05 PM", "14-Mar-24 15:04:05", "March 14, 2024 15:04:05", "1710428645",
        "1710428645000", "1710428645000000", "1710428645000000000", "45365.62783564815",
        "Thu Mar 14 15:04:05 UTC 2024", "Thu Mar 14 15:04:05 2024",
        "Thu 14 Mar 2024 03:04:05 PM CET"}) {
    EXPECT_EQ(imported(log_at({stamp})).start(), "2024-03-14T15:04:05.000Z") << stamp;
  }
}

TEST(Time, APrefixServesAsTheTime) {
  const Imported log = imported(
      "Jan  1 00:00:00 memory.used, utilization.gpu\n"
      "Jan  1 00:00:00 2010, 5\n"
      "Jan  1 00:00:02 2011, 6\n");
  EXPECT_THAT(log.times(), ElementsAre(0, 2000));
  EXPECT_THAT(log.values(Metric::memory_used_mib), ElementsAre(2010, 2011));
  EXPECT_THAT(log.notes, HasSubstr("no year"));
}

TEST(Time, DateAndTimeInColumnsOfTheirOwn) {
  EXPECT_EQ(imported("date, time, power.draw\n2024-03-14, 15:04:05, 50\n").start(),
            "2024-03-14T15:04:05.000Z");
}

TEST(Time, WithoutADateALargeFallIsTheNextDay) {
  const Imported log = imported(log_at({"02:59:59", "02:00:00", "18:00:00", "09:00:00"}));
  EXPECT_THAT(log.times(), ElementsAre(0, 1000, 1000 + 16 * 3'600'000, 1000 + 31 * 3'600'000));
}

TEST(Time, DateOrderIsShownOrStated) {
  const Imported unclear = imported(log_at({"02/03/2024 10:00:00"}));
  EXPECT_EQ(unclear.start(), "2024-02-03T10:00:00.000Z");
  EXPECT_THAT(unclear.notes, HasSubstr("taken as month/day/year"));
  const Imported shown = imported(log_at({"02/03/2024 23:59:59", "03/03/2024 00:00:00"}));
  EXPECT_EQ(shown.start(), "2024-03-02T23:59:59.000Z");
  EXPECT_EQ(shown.notes, "");
}

TEST(Time, DateOrderShownLateKeepsDurations) {
  std::vector<std::string> stamps;
  for (Millis second = 80'000; second <= 86'400; ++second) {
    stamps.push_back(replaced(replaced(at(second * 1000), "2024/03/14", "02/03/2024"), "2024/03/15",
                              "03/03/2024"));
  }
  const Imported log = imported(log_at(stamps));
  EXPECT_EQ(log.times().back(), 6'400'000);
  EXPECT_THAT(log.notes, HasSubstr("durations are right"));
}

std::string across_daylight_saving() {
  return log_at({"2024/10/27 02:59:58.000", "2024/10/27 02:59:59.000", "2024/10/27 02:00:00.000",
                 "2024/10/27 02:00:01.000"});
}

TEST(Time, AClockThatGoesBackRunsOn) {
  const Imported log = imported(across_daylight_saving());
  EXPECT_THAT(log.times(), ElementsAre(0, 1000, 2000, 3000));
  EXPECT_THAT(log.notes, HasSubstr("The clock went back once (line 4"));
}

TEST(Time, AnUnknownZoneIsRefused) {
  for (const char* name : {"Mars/Olympus", "", "Europe", "../../../etc/passwd"})
    EXPECT_THROW(named_zone(name), UsageError) << name;
}

TEST(Time, ANamedZoneKnowsItsChanges) {
  if (!std::filesystem::exists("/usr/share/zoneinfo/Europe/Berlin")) GTEST_SKIP() << "no tzdata";
  const std::optional<std::string> own_zone = os::environment_value("TZ");
  const Imported autumn = imported(across_daylight_saving(), in_zone("Europe/Berlin"));
  EXPECT_EQ(autumn.start(), "2024-10-27T00:59:58.000Z");
  EXPECT_THAT(autumn.times(), ElementsAre(0, 1000, 2000, 3000));
  EXPECT_EQ(autumn.notes, "");
  const std::string spring = log_at({"2024/03/31 01:59:59.000", "2024/03/31 03:00:00.000"});
  EXPECT_THAT(imported(spring, in_zone("Europe/Berlin")).times(), ElementsAre(0, 1000));
  EXPECT_EQ(os::environment_value("TZ"), own_zone);
}

TEST(Time, AGapIsNotCoveredButASlowerPaceIs) {
  std::vector<std::string> stamps;
  for (Millis i = 0; i <= 5000; ++i) stamps.push_back(at(100 * i));
  for (Millis i = 0; i <= 100; ++i) stamps.push_back(at(7'200'000 + 10'000 * i));
  EXPECT_EQ(imported(log_at(stamps)).tally(Metric::utilization_pct).covered_ms, 1'500'000);
}

TEST(Time, AGapAfterOneReadingIsNotCovered) {
  const std::string log = log_at({at(0), at(7'200'000), at(7'201'000), at(7'202'000)});
  EXPECT_EQ(imported(log).tally(Metric::utilization_pct).covered_ms, 2000);
}

TEST(Time, ASensorThatSeldomAnswersDoesNotCoverTheTimeBetween) {
  std::string log = "timestamp, index, power.draw\n";
  for (Millis i = 0; i <= 100; ++i) {
    log += fmt::format("{}, 0, {}\n", at(1000 * i), i % 50 == 0 ? "300" : "[Unknown Error]");
  }
  const Tally power = imported(log).tally(Metric::power_w);
  EXPECT_EQ(power.count, 3);
  EXPECT_EQ(power.covered_ms, 0);
}

TEST(Time, NoTimeBaseNeedsAnInterval) {
  const std::string untimed = "index, utilization.gpu\n0, 1\n0, 2\n";
  const std::string minutes = log_at({"3/14/2024 10:00", "3/14/2024 10:00"});
  const std::string mangled = log_at({"04:05.3", "04:05.8"});
  for (const std::string& log : {untimed, minutes, mangled}) {
    EXPECT_THAT(refusal(log), testing::EndsWith("--interval 1s"));
    EXPECT_THAT(imported(log, every(500)).times(), ElementsAre(0, 500));
  }
  EXPECT_THAT(imported(untimed, every(500)).notes, HasSubstr("date is unknown"));
  EXPECT_THAT(imported(log_at({at(0)}), every(500)).notes, HasSubstr("--interval is ignored"));
}

TEST(Time, NewestFirstIsRefused) {
  EXPECT_THAT(refusal(log_at({at(4000), at(3000), at(2000), at(1000), at(0)})),
              HasSubstr("sort them"));
}

TEST(Time, GapsAreNoted) {
  std::vector<std::string> stamps;
  for (const Millis hour : {0, 2, 3}) {
    for (Millis i = 0; i <= 30; ++i) stamps.push_back(at(hour * 3'600'000 + i * 1000));
  }
  EXPECT_THAT(imported(log_at(stamps)).notes,
              HasSubstr(fmt::format("2 gaps of {} in all, the first {} after the start",
                                    format_duration(3 * 3600 - 60), format_duration(30))));
}

TEST(Time, AStallOfUpToASecondIsNoGap) {
  for (const Millis step_ms : {10, 100, 200}) {
    for (const Millis stall_ms : {600, 1000, 2000}) {
      std::vector<std::string> stamps;
      for (Millis i = 0; i <= 600; ++i) stamps.push_back(at(i * step_ms + i / 128 * stall_ms));
      const Imported log = imported(log_at(stamps));
      EXPECT_EQ(log.tally(Metric::utilization_pct).covered_ms,
                stall_ms > 1000 ? 596 * step_ms : 600 * step_ms + 4 * stall_ms);
      EXPECT_EQ(log.notes.empty(), stall_ms <= 1000);
    }
  }
}

TEST(Time, AStrayTimestampCostsItsRow) {
  for (const char* stray : {"1970/01/01 00:00:00.000", "2034/03/14 00:00:05.000"}) {
    for (const size_t place : {0, 1, 10, 19, 20}) {
      std::vector<std::string> stamps;
      stamps.reserve(21);
      for (Millis i = 0; i < 20; ++i) stamps.push_back(at(1000 * i));
      stamps.insert(stamps.begin() + static_cast<std::ptrdiff_t>(place), stray);
      const Imported log = imported(log_at(stamps));
      EXPECT_EQ(log.start(), "2024-03-14T00:00:00.000Z");
      EXPECT_EQ(log.facts.length_ms, 19'000);
      EXPECT_EQ(log.notes,
                fmt::format("Skipped 1 row with a timestamp far from its neighbours' (line {}).",
                            place + 2));
    }
  }
  EXPECT_THAT(imported(log_at({at(0), at(1000), at(3'600'000), at(3000)})).times(),
              ElementsAre(0, 1000, 3000));
}

TEST(Time, AClockThatIsSetLosesNoRow) {
  std::vector<std::string> stamps;
  stamps.reserve(20);
  for (Millis i = 0; i < 20; ++i)
    stamps.push_back(replaced(at(1000 * i), "2024", i < 10 ? "2024" : "2026"));
  EXPECT_EQ(imported(log_at(stamps)).report.rows, 20);
}

TEST(Time, APrefixFromABufferedPipeIsNamedAndGivesWayToAnInterval) {
  const auto log_of = [](Millis burst_ms) {
    std::string log = "1710428645 index, utilization.gpu\n";
    for (Millis i = 0; i < 100; ++i)
      log += fmt::format("{} 0, 50\n", 1710428645 + i / 20 * burst_ms / 1000);
    return log;
  };
  EXPECT_THAT(imported(log_of(20'000)).notes, HasSubstr("stdbuf -oL"));
  EXPECT_EQ(imported(log_of(20'000), every(1000)).times().back(), 99'000);
  EXPECT_EQ(imported(log_of(1000)).notes, "");
}

TEST(Time, ALineFromDateTimesTheRowsUnderIt) {
  for (const std::string column : {"index", "x"}) {
    const std::string header = column + ", utilization.gpu\n";
    std::string each_tick;
    std::string once = "Thu Mar 14 15:04:05 UTC 2024\n" + header;
    for (int second = 5; second < 8; ++second) {
      each_tick += fmt::format("Thu Mar 14 15:04:0{} UTC 2024\n{}0, 10\n1, 20\n", second,
                               second == 5 ? header : "");
      once += "0, 10\n1, 20\n";
    }
    EXPECT_THAT(refusal(once, of_gpus(2)), HasSubstr("--interval"));
    for (const Imported& log : {imported(each_tick), imported(once, {1000, 2})}) {
      EXPECT_EQ(log.start(), "2024-03-14T15:04:05.000Z");
      EXPECT_THAT(log.times(2), ElementsAre(0, 1000, 2000));
      EXPECT_THAT(log.utilization(2), ElementsAre(20, 20, 20));
    }
  }
}

}  // namespace
}  // namespace gputape::importers
