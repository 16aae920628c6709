// The formats besides nvidia-smi's CSV with a header.

#include "importers/fixtures.hpp"
#include "importers/rows/stated_columns.hpp"

namespace gputape::importers {
namespace {

using enum Metric;

constexpr std::string_view kDmonHeader =
    "# gpu    pwr  gtemp  mtemp     sm    mem    enc   mclk   pclk  pviol  tviol     fb \n"
    "# Idx      W      C      C      %      %      %    MHz    MHz      %   bool     MB \n";

std::string dmon_tick() {
  return "    0    300     60      -     90     40      0   1593   1410     25      0  30120 \n"
         "    1     55     35      -      0      0      0   1593    210      0      1      4 \n";
}

TEST(Dmon, ColumnsAreReadByName) {
  const Imported log = imported(dmon_tick() + std::string(kDmonHeader) + dmon_tick(), every(1000));
  EXPECT_THAT(log.times(2), ElementsAre(0, 1000));
  const std::map<Metric, double> expected{{power_w, 300},
                                          {temperature_c, 60},
                                          {utilization_pct, 90},
                                          {memory_busy_pct, 40},
                                          {memory_clock_mhz, 1593},
                                          {sm_clock_mhz, 1410},
                                          {power_throttled_pct, 25},
                                          {thermal_throttled_pct, 0},
                                          {memory_used_mib, 30120}};
  for (const auto& [metric, value] : expected) {
    EXPECT_THAT(log.values(metric), ElementsAre(value, value)) << info(metric).name;
  }
  EXPECT_THAT(log.values(thermal_throttled_pct, 2), ElementsAre(100, 100));
  EXPECT_EQ(log.gpu().missing[memory_temperature_c], "not available");
  EXPECT_THAT(log.notes, testing::Not(HasSubstr("Skipped")));
  EXPECT_THAT(log.notes, HasSubstr("Left out 1 column: \"enc\"."));
}

TEST(Dmon, HasNoTimeBaseOfItsOwn) {
  EXPECT_THAT(refusal(std::string(kDmonHeader) + dmon_tick() + dmon_tick()),
              HasSubstr("--interval 1s (the default of dmon)"));
}

TEST(Dmon, OldColumnsGiveWayToNew) {
  const std::string old =
      "# gpu   pwr  temp    sm\n# Idx     W     C     %\n    0    47    35    70\n";
  for (const std::string cut : {"", "    0    4"}) {
    const Imported log = imported(old + cut + std::string(kDmonHeader) + dmon_tick(), every(1000));
    EXPECT_THAT(log.values(temperature_c), ElementsAre(35, 60));
    EXPECT_EQ(contains(log.notes, "cut short (line 4)"), !cut.empty());
  }
}

TEST(Dmon, DateAndTime) {
  const Imported dated = imported(
      "#Date       Time        gpu    pwr     sm\n#YYYYMMDD   HH:MM:SS    Idx      W      %\n"
      " 20240314   23:59:59      0    100     10\n 20240315   00:00:01      0    200     20\n");
  EXPECT_EQ(dated.start(), "2024-03-14T23:59:59.000Z");
  EXPECT_EQ(dated.notes, "");
  const Imported dateless = imported(
      "#Time        gpu    pwr     sm\n#HH:MM:SS    Idx      W      %\n"
      " 23:59:59      0    100     10\n 00:00:01      0    200     20\n");
  EXPECT_EQ(dateless.facts.header.started_unix_ms, 0);
  EXPECT_THAT(dateless.notes, HasSubstr("date is unknown"));
  for (const Imported* log : {&dated, &dateless}) EXPECT_THAT(log->times(), ElementsAre(0, 2000));
}

TEST(Dmon, WithCommasOrWithoutAHeader) {
  const Imported expected = imported(std::string(kDmonHeader) + dmon_tick(), every(1000));
  ImportOptions options = every(1000);
  const std::string commas = replaced(std::string(kDmonHeader) + dmon_tick(), "   ", ",  ");
  EXPECT_EQ(imported(commas, options).series, expected.series);
  options.columns = "gpu,pwr,gtemp,mtemp,sm,mem,enc,mclk,pclk,pviol,tviol,fb";
  EXPECT_EQ(imported(dmon_tick(), options).series, expected.series);
}

TEST(Dmon, ALastRowIsWholeIfItIsAsLongAsTheOneBefore) {
  const std::string log = "# gpu     sm     fb\n    0     10   1200\n    0     20   1300";
  EXPECT_THAT(imported(log, every(1000)).values(memory_used_mib), ElementsAre(1200, 1300));
  EXPECT_THAT(imported(log.substr(0, log.size() - 1), every(1000)).values(memory_used_mib),
              ElementsAre(1200));
}

TEST(Dmon, ColoursAreNoPartOfIt) {
  const std::string log = std::string(kDmonHeader) + dmon_tick();
  const std::string coloured =
      replaced(replaced(log, "fb", "\x1B[01;31mfb\x1B[m\x1B[K"), " 90", " \x1B[1m90");
  EXPECT_EQ(imported(coloured, every(1000)).series, imported(log, every(1000)).series);
}

TEST(Dmon, OtherLinesAreNoRows) {
  const Imported log = imported(
      "# gpu    pwr     sm\n    0    100     10\n# gpu mem test\nError 15 -\n    0    200     20\n"
      "# gpu    pid     sm\n    0   4711     99\n",
      every(1000));
  EXPECT_THAT(log.utilization(), ElementsAre(10, 20));
  EXPECT_THAT(log.notes, HasSubstr("Skipped 3 lines with no readings (first on line 3"));
}

TEST(Dcgmi, UnitsAreConverted) {
  const Imported log = imported(
      "[2024-03-14 10:00:00.000100] #Entity   DVNAM         POWER     SMACT   FBUSD     PCITX  \n"
      "[2024-03-14 10:00:00.000200] ID                       W                                 \n"
      "[2024-03-14 10:00:00.050000] GPU 3     NVIDIA A100   250.125   0.744   512.000   3145728\n"
      "[2024-03-14 10:00:00.100000] GPU 3     NVIDIA A100   N/A       1.000   600       0      \n");
  EXPECT_EQ(log.start(), "2024-03-14T10:00:00.050Z");
  EXPECT_EQ(log.gpu().index, 3);
  EXPECT_EQ(log.gpu().name, "NVIDIA A100");
  EXPECT_THAT(log.values(power_w), ElementsAre(250.13));
  EXPECT_THAT(log.values(sm_active_pct), ElementsAre(74.4, 100));
  EXPECT_THAT(log.values(memory_used_mib), ElementsAre(512, 600));
  EXPECT_THAT(log.values(pcie_tx_mib_per_s), ElementsAre(3, 0));
  EXPECT_EQ(log.notes, "Left out 1 cell of power_w: not available (line 4).");
}

TEST(Dcgmi, ANameMayOverflowItsColumn) {
  const Imported log = imported(
      "#Entity   DVNAM     POWER     FANSP\n"
      "GPU 0     NVIDIA H100 80GB HBM3 250.000   Not Supported\n"
      "GPU 1     Tesla T4 70.000    30\n",
      every(1000));
  EXPECT_EQ(log.gpu().name, "NVIDIA H100 80GB HBM3");
  EXPECT_THAT(log.values(power_w), ElementsAre(250));
  EXPECT_THAT(log.values(power_w, 2), ElementsAre(70));
}

TEST(Dcgmi, InstancesAreKeptApartAndAddNoEnergy) {
  const Imported log = imported(
      "# Entity  GRACT  POWER\n      Id\n   GPU 0  0.430  90.000\n GPU-I 0  0.750  90.000\n"
      "Switch 0  0.100  10.000\n",
      every(1000));
  ASSERT_EQ(log.report.gpus, 2U);
  EXPECT_THAT(log.utilization(1), ElementsAre(43));
  EXPECT_THAT(log.utilization(2), ElementsAre(75));
  EXPECT_THAT(log.values(power_w, 2), IsEmpty());
  EXPECT_EQ(log.gpu(2).name, "GPU-I 0");
}

TEST(MemoryLog, HasFractionsAndNoDate) {
  const Imported log = imported(
      "time,device_id,GPU_memory_usage\n23:59:59.900000,0,479.125\n23:59:59.901000,1,5120.0\n"
      "00:00:00.100000,0,6479.1");
  EXPECT_THAT(log.values(memory_used_mib), ElementsAre(479, 6479));
  EXPECT_EQ(log.samples(memory_used_mib, 1).back().time_ms, 200);
  EXPECT_EQ(log.gpu(2).index, 1);
}

TEST(JsonLines, KeysMayChangeAndLinesMayBeBroken) {
  const Imported log = imported(
      R"({"time":"2024-03-14T10:00:00.000Z","host":"n\u00e9","index":3,"power_w":90.5,"fan_pct":null,"simulated":true}
{"loss":0.25}
{"power_w":1e2,"more":{"power_w":[7]},"index":3,"time":"2024-03-14T10:00:01.000Z","sm_clock_mhz":NaN},
{"power_w":110,"more":null,"index":3,"time":"2024-03-14T10:0)");
  EXPECT_THAT(log.values(power_w), ElementsAre(90.5, 100));
  EXPECT_EQ(log.facts.header.host, "né");
  EXPECT_TRUE(log.facts.is_simulated());
  EXPECT_EQ(log.gpu().missing[fan_pct], "not in the log");
  EXPECT_THAT(log.notes, HasSubstr("1 line with no readings (line 2"));
  EXPECT_THAT(log.notes, HasSubstr("1 row cut short (line 4)"));
}

TEST(StatedColumns, FitAnySpelling) {
  const std::string rows = fmt::format("{}, 0, 50.25 W\n{}, 0, 60.50 W\n", at(0), at(1000));
  const Imported expected = imported("timestamp, index, power.draw\n" + rows);
  for (const std::string& log :
       {rows, "Run 7\n" + rows, "timestamp,gpu,watts\n" + rows,
        "\"" + replaced(rows, "W\n2", "W\"\n\"2").substr(0, rows.size() + 1) + "\"\n",
        replaced(replaced(rows, ", ", ";"), "0.", "0,"),
        replaced(rows, "2024/", "Mar 14 11:00:00 2024/")}) {
    EXPECT_EQ(imported(log, with_columns("timestamp,index,power.draw")).series, expected.series)
        << log;
  }
}

TEST(StatedColumns, MistakesAreNamed) {
  const std::string row = at(0) + ", 0, 50\n";
  EXPECT_THAT(refusal(row), HasSubstr("--columns"));
  EXPECT_THAT(refusal(row, with_columns("timestamp,power.draw")), HasSubstr("3 cells"));
  EXPECT_THAT(refusal(row, with_columns("index,timestamp,power.draw")), HasSubstr("in order"));
  EXPECT_THROW(imported(row, with_columns("a,b,c")), UsageError);
  EXPECT_THAT(imported(row, with_columns("timestamp,fan.sped,power.draw")).notes,
              HasSubstr("does not read these names in --columns: \"fan.sped\""));
}

// In stored blocks, as only the part of zlib that reads may have been built.
std::string gzipped(std::string_view text) {
  tape::ByteWriter out{std::string("\x1F\x8B\x08\0\0\0\0\0\0\x03", 10)};
  for (std::string_view rest = text; !rest.empty();) {
    const auto length = static_cast<std::uint32_t>(std::min<size_t>(rest.size(), 50'000));
    out.bytes += length == rest.size() ? '\1' : '\0';
    out.u32(length | ~length << 16);
    out.bytes += rest.substr(0, length);
    rest.remove_prefix(length);
  }
  out.u32(tape::crc32(text));
  out.u32(static_cast<std::uint32_t>(text.size()));
  return out.bytes;
}

TEST(Gzip, IsReadWholeOrAsFarAsItGoes) {
  std::string first = "timestamp, index, utilization.gpu\n";
  for (Millis i = 0; i < 9000; ++i) first += fmt::format("{}, 0, {}\n", at(100 * i), i % 101);
  const std::string second = at(900'000) + ", 0, 7\n";
  const std::string packed = gzipped(first);
  const Imported joined = imported(packed + gzipped(second) + std::string(99, '\0'));
  EXPECT_EQ(joined.series, imported(first + second).series);
  EXPECT_EQ(joined.notes, "");
  EXPECT_THAT(imported(packed + second).notes, HasSubstr("not compressed"));

  const Imported cut = imported(packed.substr(0, packed.size() - 20));
  EXPECT_EQ(cut.report.rows, 8999);
  EXPECT_THAT(cut.notes, HasSubstr("gzip data is cut short"));
  EXPECT_THAT(refusal(replaced(packed, ", 0, 99\n", ", 0, 98\n")), HasSubstr("damaged gzip"));
}

}  // namespace
}  // namespace gputape::importers
