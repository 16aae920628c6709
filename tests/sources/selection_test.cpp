#include "sources/selection.hpp"

#include <gmock/gmock.h>

namespace gputape {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<Selectable> four_gpus() {
  std::vector<Selectable> gpus;
  for (const char* uuid : {"GPU-aa11", "GPU-aa22", "GPU-bb33", "GPU-cc44"}) {
    Selectable gpu;
    gpu.device.index = static_cast<int>(gpus.size());
    gpu.device.uuid = uuid;
    gpu.device.name = "H100";
    gpus.push_back(gpu);
  }
  return gpus;
}

Selection visible(const std::string& variable) {
  return select_devices(four_gpus(), {std::nullopt, variable, false});
}

TEST(Selection, FollowsTheVariablesOrder) {
  const Selection selection = visible("2,0");
  EXPECT_THAT(selection.recorded, ElementsAre(2, 0));
  EXPECT_THAT(selection.cuda_index, ElementsAre(1, std::nullopt, 0, std::nullopt));
  EXPECT_THAT(selection.warnings, IsEmpty());
}

TEST(Selection, EndsAtTheFirstEntryThatCudaRefuses) {
  EXPECT_THAT(visible("1,-1,2").recorded, ElementsAre(1));
  EXPECT_THAT(visible("1,-1,2").warnings, IsEmpty());
  EXPECT_THAT(visible("0,7,1").recorded, ElementsAre(0));
  EXPECT_THAT(visible("0,7,1").warnings, ElementsAre(HasSubstr("\"7\"")));
  EXPECT_THAT(visible("0,GPU-bb").recorded, ElementsAre(0));
  EXPECT_THAT(visible("1gpu, 2").recorded, ElementsAre(1, 2));
  EXPECT_THAT(visible("").recorded, IsEmpty());
  EXPECT_THAT(visible("1,1").recorded, IsEmpty());
}

TEST(Selection, TakesOnlyUniqueUuidPrefixes) {
  EXPECT_THAT(visible("GPU-cc,GPU-aa2").recorded, ElementsAre(3, 1));
  EXPECT_THAT(visible("GPU-aa").recorded, IsEmpty());
}

TEST(Selection, NumbersOnlyTheGpusThatMayBeOpened) {
  auto gpus = four_gpus();
  gpus.erase(gpus.begin(), gpus.begin() + 2);
  const Selection selection = select_devices(gpus, {std::nullopt, "0", false});
  ASSERT_THAT(selection.recorded, ElementsAre(0));
  EXPECT_EQ(gpus[0].device.index, 2);
}

TEST(Selection, DoesNotGuessCudasOrderOfUnlikeGpus) {
  auto gpus = four_gpus();
  gpus[3].device.name = "T4";
  const Selection unsure = select_devices(gpus, {std::nullopt, "1", false});
  EXPECT_THAT(unsure.recorded, ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(unsure.cuda_index, testing::Each(std::nullopt));
  EXPECT_THAT(select_devices(gpus, {std::nullopt, "1", true}).recorded, ElementsAre(1));
}

TEST(Selection, TheFlagOverridesTheVariable) {
  const Selection selection = select_devices(four_gpus(), {"3,GPU-aa1,9", "0", false});
  EXPECT_THAT(selection.recorded, ElementsAre(3, 0));
  EXPECT_THAT(selection.warnings, ElementsAre(HasSubstr("\"9\"")));
  EXPECT_TRUE(is_gpu_list("0, 1:2,MIG-ab,all"));
  EXPECT_FALSE(is_gpu_list("python"));
}

}  // namespace
}  // namespace gputape
