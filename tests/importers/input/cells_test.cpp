#include "importers/fixtures.hpp"

namespace gputape::importers {
namespace {

// One GPU, with a row each second.
Imported with_cells(std::string_view columns, const std::vector<std::string>& rows) {
  std::string log = fmt::format("timestamp, index, {}\n", columns);
  Millis ms = 0;
  for (const std::string& row : rows) log += fmt::format("{}, 0, {}\n", at(ms += 1000), row);
  return imported(log);
}

TEST(Cells, APlaceholderIsMissingAndTheRowIsKept) {
  for (const std::string cell : {"[Not Supported]", "[N/A]", "N/A", "-", "", "[GPU is lost]"}) {
    const Imported log =
        with_cells("utilization.gpu, power.draw", {"5, 50", cell + ", 60", "7, 70"});
    EXPECT_THAT(log.utilization(), ElementsAre(5, 7)) << cell;
    EXPECT_THAT(log.values(Metric::power_w), ElementsAre(50, 60, 70));
    EXPECT_THAT(log.notes, testing::MatchesRegex("Left out 1 cell of utilization_pct.*line 3.*"));
  }
}

TEST(Cells, AColumnWithNoValueGivesItsReason) {
  const Imported log = with_cells("fan.speed, power.draw", {"[Not Supported], 50"});
  EXPECT_EQ(log.gpu().missing[Metric::fan_pct], "not supported");
  EXPECT_EQ(log.gpu().missing[Metric::power_w], "");
  EXPECT_EQ(log.notes, "");
}

TEST(Cells, SentinelsAreNotValues) {
  const Imported log = with_cells(
      "temperature.memory", {"9223372036854775794", "9.22e18", "2147483632", "-1", "0", "55"});
  EXPECT_THAT(log.values(Metric::memory_temperature_c), ElementsAre(55));
  EXPECT_EQ(log.gpu().rejected[Metric::memory_temperature_c], 5);
}

TEST(Cells, PowerFarOverItsLimitIsRejectedButAnOvershootIsKept) {
  const Imported log =
      with_cells("power.draw, power.limit", {"55, 60", "752.0, 60", "95, 60", "400, [N/A]"});
  EXPECT_THAT(log.values(Metric::power_w), ElementsAre(55, 95, 400));
  EXPECT_EQ(log.gpu().rejected[Metric::power_w], 1);
  EXPECT_THAT(log.notes, HasSubstr("power_w: impossibly far over the power limit (line 3)"));
}

TEST(Cells, UnitsAreConvertedOrTheCellIsLeftOut) {
  const Imported log =
      with_cells("memory.used [GiB], power.draw [hp]", {"1.5, 2", "512 MiB, 1500 mW", "3 W, x"});
  EXPECT_THAT(log.values(Metric::memory_used_mib), ElementsAre(1536, 512));
  EXPECT_THAT(log.values(Metric::power_w), ElementsAre(1.5));
  EXPECT_THAT(log.notes, HasSubstr("2 cells of memory_used_mib, power_w: in an unknown unit"));
}

TEST(Cells, InstantPowerIsPreferred) {
  const char* columns = "power.draw [W], power.draw.instant [W]";
  const Imported recent = with_cells(columns, {"50, 90"});
  EXPECT_THAT(recent.values(Metric::power_w), ElementsAre(90));
  EXPECT_EQ(recent.gpu().power_reading, "instant");
  const Imported old = with_cells(columns, {"50, [N/A]"});
  EXPECT_THAT(old.values(Metric::power_w), ElementsAre(50));
  EXPECT_EQ(old.gpu().power_reading, "usual");
}

TEST(Cells, ThrottlingUnderBothNames) {
  for (const std::string name : {"clocks_throttle_reasons", "clocks_event_reasons"}) {
    const Imported masks =
        with_cells(name + ".active", {"0x0000000000000001", "0x0000000000000024"});
    EXPECT_THAT(masks.values(Metric::power_throttled_pct), ElementsAre(0, 100));
    EXPECT_THAT(masks.values(Metric::clock_event_reasons), ElementsAre(1, 0x24));
    const Imported words =
        with_cells(fmt::format("{0}.sw_thermal_slowdown, {0}.hw_thermal_slowdown", name),
                   {"Not Active, Not Active", "Not Active, Active"});
    EXPECT_THAT(words.values(Metric::thermal_throttled_pct), ElementsAre(0, 100));
  }
}

TEST(Cells, AHardwareSlowdownIsForPowerUnlessItIsForHeat) {
  const Imported log =
      with_cells("clocks_throttle_reasons.hw_slowdown, clocks_throttle_reasons.hw_thermal_slowdown",
                 {"Not Active, Not Active", "Active, Not Active", "Active, Active"});
  EXPECT_THAT(log.values(Metric::power_throttled_pct), ElementsAre(0, 100, 0));
  EXPECT_THAT(log.values(Metric::thermal_throttled_pct), ElementsAre(0, 0, 100));
}

TEST(Cells, ALastNumberWithNoLineEndIsDoubted) {
  const Imported log = imported(fmt::format(
      "timestamp, utilization.gpu, memory.used\n{}, 1, 1140\n{}, 2, 114", at(0), at(1000)));
  EXPECT_THAT(log.utilization(), ElementsAre(1, 2));
  EXPECT_THAT(log.values(Metric::memory_used_mib), ElementsAre(1140));
  EXPECT_THAT(log.notes, HasSubstr("perhaps cut short"));
}

TEST(Cells, NotesAndTheDriverAreOnTheTape) {
  const Imported log = with_cells("driver_version, power.draw", {"550.1, 50", "550.1, oops"});
  EXPECT_EQ(log.facts.drivers.at(kNvidia).version, "550.1");
  ASSERT_EQ(log.facts.events.size(), 1U);
  EXPECT_EQ(log.facts.events[0].kind, "import");
  EXPECT_EQ(log.facts.events[0].message, "Left out 1 cell of power_w: not a number (line 3).");
}

std::string own_export() {
  return "time,elapsed_s,host,index,uuid,utilization_pct,energy_j,job_cpu_s\n"
         "2024-03-14T10:00:00.000Z,0.000,n1,3,GPU-a,10,1000.125,\n"
         "2024-03-14T10:00:00.050Z,0.050,n1,,,,,0.25\n"
         "2024-03-14T10:00:00.100Z,0.100,n1,3:1,MIG-b,20,,\n"
         "2024-03-14T10:00:00.200Z,0.200,n1,3,GPU-a,,1020.500,\n";
}

TEST(OwnExport, IsReadWithItsHostAndEmptyCells) {
  const Imported log = imported(own_export(), in_zone("+05:00"));
  EXPECT_EQ(log.notes, "");
  EXPECT_EQ(log.start(), "2024-03-14T10:00:00.000Z");
  EXPECT_EQ(log.facts.header.host, "n1");
  EXPECT_THAT(log.utilization(), ElementsAre(10));
  EXPECT_THAT(log.values(Metric::energy_j), ElementsAre(1000.125, 1020.5));
  EXPECT_THAT(log.values(Metric::job_cpu_s, kHost), ElementsAre(0.25));
  EXPECT_EQ(log.gpu(2).mig_index, 1);
  EXPECT_EQ(log.gpu(2).parent_uuid, "GPU-a");
}

TEST(OwnExport, SeveralHostsAreNotMixed) {
  const Imported log = imported(own_export() + "2024-03-14T10:00:00.300Z,0.3,n2,3,GPU-c,5,,99\n");
  EXPECT_EQ(log.report.gpus, 3U);
  EXPECT_EQ(log.facts.header.host, "");
  EXPECT_EQ(log.gpu(1).host, "n1");
  EXPECT_EQ(log.gpu(3).host, "n2");
  EXPECT_THAT(log.values(Metric::job_cpu_s, kHost), IsEmpty());
  EXPECT_THAT(log.notes, HasSubstr("several hosts (from line 6)"));
}

TEST(OwnExport, ComesBackByWayOfPandas) {
  const Imported log = imported(
      ",time,elapsed_s,host,index,mig_index,uuid,clock_event_reasons\n"
      "0,2024-03-14 10:00:00+00:00,0.0,n1,3,,GPU-a,4.0\n"
      "1,2024-03-14 10:00:00+00:00,0.0,n1,3,1.0,MIG-b,36.0\n");
  EXPECT_EQ(log.notes, "");
  EXPECT_THAT(log.values(Metric::clock_event_reasons, 2), ElementsAre(36));
  EXPECT_EQ(log.gpu(1).mig_index, std::nullopt);
  EXPECT_EQ(log.gpu(2).mig_index, 1);
  EXPECT_EQ(log.gpu(2).parent_uuid, "GPU-a");
}

TEST(Cells, AMarkBeforeThreeDigitsIsReadAsTheFileShows) {
  struct DiagnosisInput {
    const char* separator;
    const char* memory;
    const char* power;
    double mib;
    bool is_assumed;
  };
  for (const DiagnosisInput& of :
       std::vector<DiagnosisInput>{{",", "512.125", "50", 512, false},
                                   {",", "512.000 MiB", "50.25", 512, false},
                                   {",", "\"19,818\"", "50", 19818, false},
                                   {",", "19.818", "\"50,25\"", 19818, false},
                                   {";", "512.125", "50.25", 512, false},
                                   {";", "512,125", "50,25", 512, false},
                                   {";", "19.818", "50", 19818, true},
                                   {"\t", "19.818", "50,25", 19818, false},
                                   {"\t", "512.125", "50", 512, true}}) {
    const Imported log =
        imported(fmt::format("timestamp{0}memory.used{0}power.draw\n{1}{0}{2}{0}{3}\n",
                             of.separator, at(0), of.memory, of.power));
    EXPECT_THAT(log.values(Metric::memory_used_mib), ElementsAre(of.mib)) << of.memory;
    EXPECT_EQ(contains(log.notes, "thousands or decimals"), of.is_assumed) << of.memory;
  }
}

}  // namespace
}  // namespace gputape::importers
