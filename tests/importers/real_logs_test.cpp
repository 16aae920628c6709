// Real logs, which are not in the repository, against a plain reading of their cells.

#include <filesystem>

#include "importers/fixtures.hpp"

namespace gputape::fixtures {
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

  static std::string log(const std::string& name) {
    return read_file(std::string(kFolder) + "logs/" + name).value();
  }
};

// The numbers in one column, of every row that is that GPU's turn.
Values column(std::string_view text, size_t place, size_t gpu, size_t gpus) {
  Values values;
  size_t row = 0;
  for (const std::string_view line : split(trim(text), '\n')) {
    if (line[0] > '9' || row++ % gpus != gpu) continue;
    const std::string_view cell = trim(split(line, ',').at(place));
    if (const auto number = parse_number<double>(cell.substr(0, cell.find(' ')))) {
      values.push_back(*number);
    }
  }
  return values;
}

void expect_columns(const std::string& text, const ImportOptions& options, size_t gpus,
                    const std::map<Metric, size_t>& places) {
  const Imported got = imported(text, options);
  ASSERT_EQ(got.report.gpus, gpus) << got.notes;
  for (SourceId gpu = 0; gpu < gpus; ++gpu) {
    for (const auto& [metric, place] : places) {
      EXPECT_EQ(got.values(metric, gpu + 1), column(text, place, gpu, gpus)) << info(metric).name;
    }
  }
}

TEST_F(RealLogs, WithAHeader) {
  expect_columns(log("a5000-10ms-nounits.csv"), {}, 1,
                 {{utilization_pct, 1}, {temperature_c, 3}, {sm_clock_mhz, 4}, {power_w, 7}});
  expect_columns(log("mlperf-unknown-error-50ms.csv"), {}, 1,
                 {{power_w, 1}, {temperature_c, 2}, {sm_clock_mhz, 3}});
  expect_columns(log("slowfast-repeated-header.csv"), every(1000), 1, {{utilization_pct, 0}});
}

TEST_F(RealLogs, WithAHeaderAdded) {
  expect_columns(
      "timestamp,utilization.gpu,memory.used\n" + log("llamacpp-4gpu-noheader-nounits.csv"), {}, 4,
      {{utilization_pct, 1}, {memory_used_mib, 2}});
  expect_columns(
      "timestamp,utilization.gpu,utilization.memory,memory.used,memory.free,temperature.gpu,"
      "power.draw\n" +
          log("plato-noheader-5s.csv"),
      {}, 1, {{utilization_pct, 1}, {memory_free_mib, 4}, {power_w, 6}});
  for (const char* name : {"train-resnet110-noheader.log", "idle-noheader-bare-na.txt"}) {
    expect_columns(
        "power.draw,temperature.gpu,temperature.memory,utilization.gpu,utilization.memory\n" +
            log(name),
        every(1000), 1, {{power_w, 0}, {memory_temperature_c, 2}, {memory_busy_pct, 4}});
  }
}

TEST_F(RealLogs, OtherFormatsAreRefused) {
  const std::map<std::string, std::string> causes{
      {"dcgmi-errors-only.log", "only an error"},
      {"dcgmi-rtx6000-50ms-ts-prefix.log", "dcgmi dmon"},
      {"dmon-gtx1080-late-header.dmon", "nvidia-smi dmon"},
      {"dmon-k520-vgg16-tensorflow.dmon", "nvidia-smi dmon"},
      {"dmon-v100-vgg16-mxnet.dmon", "nvidia-smi dmon"},
      {"idle-noheader-bare-na.txt", "no header"},
      {"llamacpp-4gpu-noheader-nounits.csv", "no header"},
      {"plato-noheader-5s.csv", "no header"},
      {"train-resnet110-noheader.log", "no header"}};
  for (const auto& [name, cause] : causes)
    EXPECT_THAT(refusal(log(name)), HasSubstr(cause)) << name;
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
    const std::string text = read_file(file.path()).value();
    const std::vector<std::string_view> lines = split(text, '\n');
    std::map<Metric, Values> expected;
    for (size_t i = 0; i + 1 < lines.size(); ++i) {
      if (!lines[i].starts_with("timestamp, driver_version")) continue;
      const std::vector<std::string_view> names = split(lines[i], ',');
      for (size_t place = 0; place < names.size(); ++place) {
        const auto field = fields.find(trim(names[place]));
        if (field == fields.end()) continue;
        Values& values = expected[field->second];
        for (const double value : column(lines[i + 1], place, 0, 1)) values.push_back(value);
      }
    }
    const Imported got = imported(text);
    EXPECT_EQ(got.report.gpus, 1U);
    EXPECT_EQ(expected.size(), fields.size());
    for (const auto& [metric, values] : expected) EXPECT_EQ(got.values(metric), values);
  }
}

}  // namespace
}  // namespace gputape::fixtures
