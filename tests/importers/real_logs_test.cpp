// Real captures, which are not in the repository. test_against_pandas.py has the real logs.

#include <filesystem>

#include "importers/fixtures.hpp"

namespace gputape::importers {
namespace {

using enum Metric;

class RealLogs : public testing::Test {
 protected:
  static constexpr const char* kFolder = GPUTAPE_SOURCE_DIR "/../shared/";

  void SetUp() override {
    if (!std::filesystem::exists(std::string(kFolder) + "logs")) {
      GTEST_SKIP() << "the real logs are not in ../shared";
    }
  }
};

// The numbers in one column.
Values column(std::string_view text, size_t place) {
  Values values;
  for (const std::string_view line : split(trim(text), '\n')) {
    const std::string_view cell = trim(split(line, ',').at(place));
    if (const auto number = parse_number<double>(cell.substr(0, cell.find(' ')))) {
      values.push_back(*number);
    }
  }
  return values;
}

// A capture has two queries of every field among the output of many other commands.
TEST_F(RealLogs, Captures) {
  const std::map<std::string_view, Metric> fields{{"utilization.gpu [%]", utilization_pct},
                                                  {"memory.used [MiB]", memory_used_mib},
                                                  {"temperature.gpu", temperature_c},
                                                  {"power.draw.instant [W]", power_w}};
  for (const auto& file : std::filesystem::directory_iterator(std::string(kFolder) + "captures")) {
    if (file.path().extension() != ".txt") continue;
    SCOPED_TRACE(file.path().filename());
    const std::string text = os::read_file(file.path()).value();
    const std::vector<std::string_view> lines = split(text, '\n');
    std::map<Metric, Values> expected;
    for (size_t i = 0; i + 1 < lines.size(); ++i) {
      if (!lines[i].starts_with("timestamp, driver_version")) continue;
      const std::vector<std::string_view> names = split(lines[i], ',');
      for (size_t place = 0; place < names.size(); ++place) {
        const auto field = fields.find(trim(names[place]));
        if (field == fields.end()) continue;
        Values& values = expected[field->second];
        for (const double value : column(lines[i + 1], place)) values.push_back(value);
      }
    }
    const Imported got = imported(text);
    EXPECT_EQ(got.report.gpus, 1U);
    EXPECT_EQ(expected.size(), fields.size());
    for (const auto& [metric, values] : expected) EXPECT_EQ(got.values(metric), values);

    const size_t dmon = text.find("# gpu    pwr");
    const Imported monitored =
        imported(text.substr(dmon, text.find("\n\n", dmon) - dmon + 1), every(1000));
    EXPECT_EQ(monitored.values(temperature_c).size(), 5U);
  }
}

// The same captures have two tables each, taken within seconds of the queries.
TEST_F(RealLogs, TablesOfCaptures) {
  for (const auto& file : std::filesystem::directory_iterator(std::string(kFolder) + "captures")) {
    if (file.path().extension() != ".txt") continue;
    SCOPED_TRACE(file.path().filename());
    const std::string text = os::read_file(file.path()).value();
    constexpr std::string_view kCommand = "# $ nvidia-smi \n";
    std::string tables;
    for (size_t at = text.find(kCommand); at != std::string::npos;
         at = text.find(kCommand, at + 1)) {
      tables += text.substr(at, text.find("\n\n#", at) - at + 1);
    }
    const Imported queried = imported(text);
    const Imported got = imported(tables);
    EXPECT_EQ(got.report.rows, 2);
    EXPECT_EQ(got.gpu().pci_bus_id, queried.gpu().pci_bus_id);
    EXPECT_EQ(got.facts.drivers.at(kNvidia).version, queried.facts.drivers.at(kNvidia).version);
    EXPECT_EQ(got.values(memory_total_mib), queried.values(memory_total_mib));
    EXPECT_EQ(got.values(power_limit_w), queried.values(power_limit_w));
    EXPECT_EQ(got.utilization().size(), queried.utilization().size());
    EXPECT_EQ(contains(got.notes, "MIG devices"), got.utilization().empty());
    EXPECT_THAT(got.notes, testing::Not(HasSubstr("cut short")));
  }
}

// Logs that a script made from DCGM's fields, under names of its own.
TEST_F(RealLogs, HomeMadeHeadersOfDcgm) {
  for (const char* name : {"dcgm-h100-ddp-small.csv.gz", "dcgm-h100-fsdp-offload.csv.gz"}) {
    SCOPED_TRACE(name);
    const auto bytes = os::read_file(fmt::format("{}labelled-logs/{}", kFolder, name));
    if (!bytes) GTEST_SKIP() << "the labelled logs are not in ../shared";
    const Imported got = imported(*bytes);
    EXPECT_EQ(got.report.gpus, 8U);
    EXPECT_EQ(got.gpu().name, "NVIDIA H100 80GB HBM3");
    // gputape has no metric for these.
    EXPECT_THAT(got.notes, HasSubstr("Left out 2 columns: \"phase\", \"fp16_active\"."));
    for (const Metric metric :
         {power_w, temperature_c, memory_used_mib, memory_total_mib, utilization_pct,
          memory_busy_pct, sm_active_pct, tensor_active_pct, dram_active_pct, pcie_tx_mib_per_s,
          pcie_rx_mib_per_s, nvlink_tx_mib_per_s, nvlink_rx_mib_per_s, clock_event_reasons,
          energy_j}) {
      EXPECT_THAT(got.values(metric), testing::Not(IsEmpty())) << info(metric).name;
    }
    EXPECT_THAT(got.values(sm_active_pct), testing::Contains(testing::Gt(50)));
  }
}

}  // namespace
}  // namespace gputape::importers
