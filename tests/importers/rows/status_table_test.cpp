// The table that plain nvidia-smi draws.

#include "importers/rows/status_table.hpp"
#include "importers/fixtures.hpp"

namespace gputape::importers {
namespace {

using enum Metric;

constexpr std::string_view kBorder = "+-------------------------------+----------------------+\n";

std::string table_head(int second) {
  return fmt::format(
      "Thu Mar 14 10:00:{1:02} 2024       \n{0}"
      "| NVIDIA-SMI 550.54.15      Driver Version: 550.54.15      CUDA Version: 12.4 |\n{0}"
      "| GPU  Name        Persistence-M | Bus-Id        Disp.A | Volatile Uncorr. ECC |\n"
      "| Fan  Temp  Perf  Pwr:Usage/Cap |         Memory-Usage | GPU-Util  Compute M. |\n"
      "|                                |                      |               MIG M. |\n"
      "|================================+======================+======================|\n",
      kBorder, second);
}

std::string gpu_box(int index, int utilization) {
  return fmt::format(
      "|   {0}  NVIDIA A40           Off | 00000000:0{0}:00.0 Off |                    0 |\n"
      "| 31%   50C    P0    250W / 300W |   9000MiB / 46068MiB |    {1:3}%      Default |\n"
      "|                                |                      |                  N/A |\n{2}",
      index, utilization, kBorder);
}

std::string process_box() {
  return fmt::format(
      "\n{0}| Processes:                                                     |\n"
      "|  GPU   GI   CI     PID   Type   Process name        GPU Memory |\n"
      "|    7   N/A  N/A   4711      C   a | b | c              8990MiB |\n"
      "|    7   N/A  N/A   4712      C   python                   10MiB |\n{0}",
      kBorder);
}

std::string table(int second, int utilization) {
  return table_head(second) + gpu_box(0, utilization) + gpu_box(1, 100) + process_box();
}

std::string table_loop() { return table(0, 0) + table(2, 80) + table(4, 75); }

TEST(StatusTable, EachGpuOfEachTableIsARow) {
  const Imported log = imported(table_loop());
  ASSERT_EQ(log.report.gpus, 2U);
  EXPECT_EQ(log.notes, "");
  EXPECT_EQ(log.start(), "2024-03-14T10:00:00.000Z");
  EXPECT_THAT(log.times(2), ElementsAre(0, 2000, 4000));
  EXPECT_THAT(log.utilization(), ElementsAre(0, 80, 75));
  for (const auto& [metric, value] : std::map<Metric, double>{{fan_pct, 31},
                                                              {temperature_c, 50},
                                                              {power_w, 250},
                                                              {power_limit_w, 300},
                                                              {memory_used_mib, 9000},
                                                              {memory_total_mib, 46068}}) {
    EXPECT_THAT(log.values(metric, 2), ElementsAre(value, value, value)) << info(metric).name;
  }
  EXPECT_EQ(log.gpu(2).index, 1);
  EXPECT_EQ(log.gpu(2).name, "NVIDIA A40");
  EXPECT_EQ(log.gpu(2).pci_bus_id, "00000000:01:00.0");
  EXPECT_EQ(log.facts.drivers.at(kNvidia).version, "550.54.15");
}

TEST(StatusTable, OfOldDriversAndOfWindows) {
  for (const char* box :
       {"| 0.  Tesla K20     | 0000:05:00.0  On    |      0       0 |\n"
        "|  30%   62 C  P0   99W / 225W |   3%   70MB / 2687MB |  44%  Default |\n",
        "|   0  Tesla K20   WDDM  | 00000000:05:00.0  On |      N/A |\n"
        "|100%   62C    P0   99W /  N/A |  70MiB /  2687MiB |  44%  Default |\n"}) {
    const Imported log = imported(table_head(0) + box + std::string(kBorder));
    EXPECT_EQ(log.gpu().name, "Tesla K20");
    EXPECT_THAT(log.utilization(), ElementsAre(44));
    EXPECT_THAT(log.values(temperature_c), ElementsAre(62));
    EXPECT_THAT(log.values(power_w), ElementsAre(99));
    EXPECT_THAT(log.values(memory_used_mib), ElementsAre(70));
    EXPECT_EQ(log.notes, "");
  }
}

TEST(StatusTable, AnErrorIsMissingAndTheGpuStaysTheSame) {
  const Imported log =
      imported(table(0, 5) + table_head(1) +
               "|   0  ERR!                 Off | 00000000:00:00.0 Off |                 ERR! |\n"
               "|ERR!  ERR! ERR!    ERR! / 300W |     12MiB / 46068MiB |    ERR!      Default |\n" +
               std::string(kBorder));
  EXPECT_EQ(log.report.gpus, 2U);
  EXPECT_THAT(log.utilization(), ElementsAre(5));
  EXPECT_THAT(log.values(memory_used_mib), ElementsAre(9000, 12));
  EXPECT_THAT(log.notes, HasSubstr("Left out 4 cells of 4 metrics: err!"));
}

TEST(StatusTable, MigDevicesAreNoGpus) {
  const Imported log =
      imported(table_head(0) + replaced(gpu_box(0, 55), "55%", "N/A") +
               "| MIG devices:                                       |\n"
               "|  0    2   0   0  |    26MiB / 40448MiB | 60      0 |  3   0 |\n"
               "|                  |     0MiB / 24739MiB |           |        |\n");
  EXPECT_EQ(log.report.rows, 1);
  EXPECT_EQ(log.gpu().missing[utilization_pct], "not available");
  EXPECT_THAT(log.report.notes, ElementsAre(HasSubstr("Left out the MIG devices of 1 table")));
}

TEST(StatusTable, KeptInOtherWays) {
  const std::string plain = table_loop();
  for (const std::string& log :
       {replaced(plain, "\n", "\r\n"), replaced(plain, "Thu Mar", "\x1B[H\x1B[2J\x1B[3JThu Mar"),
        replaced(plain, "Thu Mar",
                 "Every 2.0s: nvidia-smi    n1: Thu Jan  4 01:00:00 2024\n\nThu Mar"),
        replaced(plain, "Thu Mar", "Thu Jan  4 01:00:00 UTC 2024\nThu Mar"),
        replaced("\n" + plain, "\n", "\n[2024-01-04 01:00:00] "), replaced(plain, "\n", "\n    "),
        replaced(plain, " Default |", "\n Default |")}) {
    const Imported got = imported(log);
    EXPECT_EQ(got.series, imported(plain).series) << log;
    EXPECT_EQ(got.start(), "2024-03-14T10:00:00.000Z");
    EXPECT_EQ(got.notes, "") << log;
  }
}

TEST(StatusTable, AJobsOutputBetweenLinesIsCounted) {
  const Imported log = imported(replaced(table_loop(), "| 31%", "step 7, loss 0.5\n| 31%"));
  EXPECT_EQ(log.series, imported(table_loop()).series);
  EXPECT_THAT(log.notes, HasSubstr("Skipped 6 lines with no readings"));
}

TEST(StatusTable, WithoutDatesItNeedsAnInterval) {
  const std::string log = replaced(table_loop(), "Thu Mar", "x");
  EXPECT_THAT(refusal(log), HasSubstr("--interval"));
  EXPECT_EQ(imported(log, every(2000)).series, imported(table_loop()).series);
}

TEST(StatusTable, ALastTableCutShortInventsNothing) {
  const std::string first = table(0, 10);
  const std::string last = table_head(1) + gpu_box(0, 75);
  const size_t whole_from = last.find("75%") + 3;
  for (size_t length = last.find("Driver"); length < last.size() - kBorder.size(); ++length) {
    const Imported log = imported(first + last.substr(0, length));
    EXPECT_EQ(log.utilization(), length < whole_from ? Values({10}) : Values({10, 75})) << length;
    EXPECT_THAT(log.notes, HasSubstr("Of 1 table cut short")) << length;
  }
}

TEST(StatusTable, GivesWayToCsvInTheSameLog) {
  const Imported log = imported(table_loop() + "timestamp, utilization.gpu\n" + at(0) + ", 33\n");
  EXPECT_THAT(log.utilization(), ElementsAre(33));
}

// As curses sends it: each line of the first picture at its place, and then only what changed.
std::string watched(std::string_view changes) {
  std::string bytes =
      "Script started\r\n\x1B[?1049h\x1B[1;40r\x1B(B\x1B[m\x1B[H\x1B[2JEvery 2.0s: nvidia-smi";
  const std::string first = table(0, 0);
  size_t row = 3;
  for (const std::string_view line : split(first, '\n')) {
    bytes += fmt::format("\r\x1B[{}d{}", row++, replaced(std::string(line), "    ", "\x1B[4C"));
  }
  return bytes.append(changes);
}

TEST(WatchedTable, IsPutTogetherFromItsChanges) {
  for (const char* changes :
       {"\x1B[3;19H2\x1B[12;63H80\x1B[40;99H\x1B[3;19H4\x1B[12;63H75\x1B[40;1H\x1B[?1049l\r",
        "\x1B[23d\x1B[M\x1B[3;19H2\x1B[9B\x1B[63G\x1B[7m80\x1B[m"
        "\x1B[23d\x1B[L\x1B[3;20H\b4\x1B[12;63H\x1B[2X75\x1B[4",
        "\x1B[3;19H2\x1B[12;63H\x1B[P\x1B[@80\x1B[3;40r\x1B[2S\x1B[T\x1B[3d\x1BM"
        "Thu Mar 14 10:00:04 2024\x1B[K\x1B[12;63H75"}) {
    const Imported log = imported(watched(changes));
    EXPECT_EQ(log.series, imported(table_loop()).series) << printable(changes);
    EXPECT_EQ(log.notes, "Skipped 1 line with no readings (line 1: \"Script started\").");
  }
}

TEST(WatchedTable, TextAfterAScreenIsReadAsItIs) {
  const Imported log =
      imported("\x1B[?1049h\x1B[1;24r\x1B[Han editor\x1B[?1049l\r\ntimestamp, utilization.gpu\r\n" +
               at(0) + ", 33\r\n");
  EXPECT_THAT(log.utilization(), ElementsAre(33));
}

}  // namespace
}  // namespace gputape::importers
