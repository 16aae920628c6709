#include <random>

#include "importers/fixtures.hpp"
#include "importers/input/limits.hpp"

namespace gputape::importers {
namespace {

TEST(Refusal, NamesTheLogAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "is empty"},
      {"No devices were found\n", "only an error: \"No devices were found\""},
      {"timestamp, power.draw [W]\nFailed to initialize NVML\n", "Failed to initialize NVML"},
      {"timestamp, power.draw [W]\n", "no whole row"},
      {"index, power.draw [W]\n0, 1, 2\n", "as many cells as its header (line 2)"},
      {"timestamp, pid, used_gpu_memory [MiB]\n", "no column of readings"},
      {"55.10 W, 40, 3 %\n", "no header"},
      {"    0     50     40     10\n", "--columns gpu,pwr"},
      {"# gpu    pid     sm\n    0   4711     99\n", "no column of readings"},
      {"n1: # gpu    pwr\nn1:     0     50\n", "has \"n1:\" before its header"},
      {"PAR1\x15\x04 more", "pandas.read_parquet"},
      {"\x89HDF\r\n\x1A\n", "is an HDF5 file"},
      {"{\n  \"schema\": 1,\n", "is JSON, but"},
      {"[\n  {\n    \"power_w\": 1,\n", "is JSON, but"},
      {R"([{"timestamp": 1767000000, "power_w": 1}, {"timestamp": 1767000001, "power_w": 2}])",
       "jq -c"},
      {"[{\"timestamp\": 1767000000, \"power_w\": 1},\n{\"timestamp\": 1767000001, \"power_w\": "
       "2},\n{}]\n",
       "jq -c"},
      {"\n[[\"timestamp\", \"power_w\"],\n[1767000000, 1]]\n", "is JSON, but one array"},
      {"[\n[\n\"timestamp\",\n\"power_w\"\n],\n[\n1767000000,\n1\n]\n]", "is JSON, but one array"},
      {"| NVIDIA-SMI 550.1   Driver Version: 550.1 |\n", "no GPU's whole row"},
      {"n1: | NVIDIA-SMI 550.1 |\n", "has \"n1:\" before nvidia-smi's table"},
      {"==============NVSMI LOG==============\n", "nvidia-smi -q"},
      {"n1  Thu Mar 14 10:00:00 2024  550.54\n[0] Tesla T4 | 41'C,   7 % |  10 / 15360 MB |\n",
       "gpustat's display, which gputape cannot import; log with: nvidia-smi --query-gpu"},
      {"\x1B[36m[0]\x1B[m Tesla T4 | 41°C,   7 % |  10 / 15360 MB |\n", "gpustat"},
      {"RAM 900/3900MB (lfb 2x4MB) CPU [3%@102,1%@102] GR3D_FREQ 7%\n",
       "tegrastats' output, which gputape cannot import; write its figures as CSV"},
      {"BZh9 more", "bzcat LOG | gputape import -"},
      {"PK\x03\x04 more", "save it as CSV"},
      {"\x89PNG\r\n\x1A\n\x01\x02IHDR 1,2\n", "neither a tape nor a text log"},
      {"Dear diary\n", "not a log of nvidia-smi"},
      {"n1: index, power.draw\nn1: 0, 50\n", "has \"n1:\" before its header"},
  };
  for (const auto& [log, cause] : cases) {
    const std::string message = refusal(log);
    EXPECT_THAT(message, testing::StartsWith("gpu.csv "));
    EXPECT_THAT(message, HasSubstr(cause));
  }
}

TEST(Refusal, QuotesNoControlCharacters) {
  EXPECT_THAT(refusal("\x1B[2Jerror\n"), testing::Not(HasSubstr("\x1B")));
}

TEST(Refusal, BadOptionsAreUsageErrors) {
  for (const ImportOptions& options : {every(0), of_gpus(0), of_gpus(5000)}) {
    EXPECT_THROW(imported("power.draw\n50\n", options), UsageError);
  }
}

TEST(Refusal, PastTheLimits) {
  EXPECT_THAT(refusal(std::string(kLongestLogLine + 1, 'x')), HasSubstr("limit of 1 MiB"));
  std::string wide = "power.draw";
  for (size_t i = 0; i < kMostLogColumns; ++i) wide += ",x";
  EXPECT_THAT(refusal(wide + "\n"), HasSubstr("the limit is 4096"));
  std::string many = "index, power.draw\n";
  for (size_t i = 0; i < kMostLogGpus; ++i) many += fmt::format("{}, 50\n", i);
  EXPECT_EQ(imported(many).report.gpus, kMostLogGpus);
  EXPECT_THAT(refusal(many + "9999, 50\n"), HasSubstr("limit of 1024 GPUs"));
}

TEST(Refusal, ADamagedLogIsRefusedOrGivesASoundTape) {
  std::mt19937 random(1);
  const std::string letters("019,;\"\n\0 .:/-[]e\xFF", 17);
  for (int round = 0; round < 1000; ++round) {
    const bool named = round % 2 == 0;
    std::string log;
    for (Millis i = 0; i < 24; ++i) {
      if (i % 12 == 0) log += fmt::format("timestamp, {}, power.draw [W]\n", named ? "index" : "x");
      log += fmt::format("{}, {}, 50.25 W\n", at(i / 3 * 1000 + i % 3), i % 3);
    }
    for (int i = 0; i <= round % 12; ++i) {
      log.replace(random() % log.size(), random() % 4, 1, letters[random() % letters.size()]);
    }
    try {
      EXPECT_FALSE(damaged(imported(log).facts)) << printable(log);
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("gpu.csv "));
    }
  }
}

}  // namespace
}  // namespace gputape::importers
