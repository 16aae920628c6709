#include "sources/selection.hpp"

#include <gmock/gmock.h>

#include "sources/nvidia/visibility.hpp"

namespace gputape::sources {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<FoundDevice> four_gpus() {
  std::vector<FoundDevice> gpus;
  for (const char* uuid : {"GPU-aa11", "GPU-aa22", "GPU-bb33", "GPU-cc44"}) {
    FoundDevice gpu;
    gpu.info.index = static_cast<int>(gpus.size());
    gpu.info.uuid = uuid;
    gpu.info.name = "H100";
    gpus.push_back(gpu);
  }
  return gpus;
}

Visibility visible(const std::string& variable, const std::vector<FoundDevice>& gpus = four_gpus(),
                   const std::string& order = "") {
  return nvml::cuda_visibility(
      gpus, CudaVariables({{kVisibleDevicesVariable, variable}, {kDeviceOrderVariable, order}}));
}

TEST(Selection, FollowsTheVariablesOrder) {
  const Visibility selection = visible("2,0");
  EXPECT_THAT(selection.shown, ElementsAre(2, 0));
  EXPECT_THAT(selection.ordinals, ElementsAre(1, std::nullopt, 0, std::nullopt));
  EXPECT_THAT(selection.warnings, IsEmpty());
}

TEST(Selection, EndsAtTheFirstEntryThatCudaRefuses) {
  EXPECT_THAT(visible("1,-1,2").shown, ElementsAre(1));
  EXPECT_THAT(visible("1,-1,2").warnings, IsEmpty());
  EXPECT_THAT(visible("0,7,1").shown, ElementsAre(0));
  EXPECT_THAT(visible("0,7,1").warnings, ElementsAre(HasSubstr("\"7\"")));
  EXPECT_THAT(visible("0,GPU-bb").shown, ElementsAre(0));
  EXPECT_THAT(visible("1gpu, 2").shown, ElementsAre(1, 2));
  EXPECT_THAT(visible("").shown, IsEmpty());
  EXPECT_THAT(visible("1,1").shown, IsEmpty());
}

TEST(Selection, TakesOnlyUniqueUuidPrefixes) {
  EXPECT_THAT(visible("GPU-cc,GPU-aa2").shown, ElementsAre(3, 1));
  EXPECT_THAT(visible("GPU-aa").shown, IsEmpty());
}

TEST(Selection, NumbersOnlyTheGpusThatMayBeOpened) {
  auto gpus = four_gpus();
  gpus.erase(gpus.begin(), gpus.begin() + 2);
  const Visibility selection = visible("0", gpus);
  ASSERT_THAT(selection.shown, ElementsAre(0));
  EXPECT_EQ(gpus[0].info.index, 2);
}

TEST(Selection, DoesNotGuessCudasOrderOfUnlikeGpus) {
  auto gpus = four_gpus();
  gpus[3].info.name = "T4";
  const Visibility unsure = visible("1", gpus);
  EXPECT_THAT(unsure.shown, ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(unsure.ordinals, testing::Each(std::nullopt));
  EXPECT_THAT(visible("1", gpus, "PCI_BUS_ID").shown, ElementsAre(1));
}

TEST(Selection, AProcessFindsItsOwnAmongThoseRecorded) {
  std::vector<DeviceInfo> recorded;
  for (const FoundDevice& gpu : four_gpus()) recorded.push_back(gpu.info);
  const auto variables = [](const char* list) {
    return CudaVariables(Environment{{kVisibleDevicesVariable, list}});
  };
  EXPECT_EQ(nvml::recorded_as(0, recorded, variables("GPU-bb,GPU-aa2")), 2);
  EXPECT_EQ(nvml::recorded_as(0, recorded, variables("3")), std::nullopt)
      << "CUDA's order is not known";
  recorded[0].cuda_index = 0;
  EXPECT_THAT(nvml::recorded_and_visible(recorded, variables("3gpu, 1,GPU-bb,0")),
              ElementsAre(3, 1));
  EXPECT_EQ(nvml::recorded_as(2, recorded, variables("3,1")), std::nullopt);
}

TEST(Selection, TheFlagTakesIndicesAndUuids) {
  const Choice choice = choose_devices(four_gpus(), "3,GPU-aa1,9");
  EXPECT_THAT(choice.positions, ElementsAre(3, 0));
  EXPECT_THAT(choice.unmatched, ElementsAre("9"));
  EXPECT_TRUE(is_gpu_list("0, 1:2,MIG-ab,all"));
  EXPECT_FALSE(is_gpu_list("python"));
}

}  // namespace
}  // namespace gputape::sources
