#include "sources/amd/visibility.hpp"

#include <gmock/gmock.h>

#include "model/launch/cuda_variables.hpp"

namespace gputape::sources::amd {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class RocmVariables : public testing::Test {
 protected:
  // In ROCm's order the cards are 2, 0, 3 and 1. The last has no id.
  RocmVariables() {
    for (const auto& [card, id] : {std::pair<size_t, std::uint64_t>{2, 0xAB00'0000'0000'0001},
                                   {0, 0xAB00'0000'0000'0002},
                                   {3, 0x0C00'0000'0000'0000},
                                   {1, 0}}) {
      Node& node = topology.nodes.emplace_back();
      node.card = card;
      node.unique_id = id;
    }
  }

  std::vector<size_t> cards(const Environment& environment) {
    const VisibleNodes visible = visible_nodes(topology, environment);
    warnings = visible.warnings;
    std::vector<size_t> found(visible.nodes.size());
    std::transform(visible.nodes.begin(), visible.nodes.end(), found.begin(),
                   [](auto* of) { return of->card; });
    return found;
  }

  static constexpr const char* kRocr = "ROCR_VISIBLE_DEVICES";
  static constexpr const char* kHip = "HIP_VISIBLE_DEVICES";
  static constexpr const char* kCuda = "CUDA_VISIBLE_DEVICES";
  Topology topology;
  std::vector<std::string> warnings;
};

TEST_F(RocmVariables, CountInRocmsOrder) {
  EXPECT_THAT(cards({}), ElementsAre(2, 0, 3, 1));
  for (const char* name : {kRocr, kHip, kCuda})
    EXPECT_THAT(cards({{name, "3,0"}}), ElementsAre(1, 2));
}

TEST_F(RocmVariables, ApplyOneAfterTheOther) {
  EXPECT_THAT(cards({{kRocr, "3,1,2"}, {kHip, "2,0"}}), ElementsAre(3, 1));
  EXPECT_THAT(cards({{kRocr, "3,1,2"}, {kCuda, "1"}}), ElementsAre(0));
  EXPECT_THAT(cards({{kHip, "0"}, {kCuda, "1"}}), ElementsAre(2));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(RocmVariables, WarnOfTheSameNumberInBoth) {
  EXPECT_THAT(cards({{kRocr, "2"}, {kCuda, "2"}}), IsEmpty());
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("among the 1 that ROCR_VISIBLE_DEVICES leaves")));
}

TEST_F(RocmVariables, TakeTheStartOfAnId) {
  EXPECT_THAT(cards({{kRocr, "gpu-0C, GPU-ab00000000000002,3"}}), ElementsAre(3, 0, 1));
  EXPECT_THAT(cards({{kRocr, "GPU-ab"}}), IsEmpty());
  EXPECT_THAT(cards({{kHip, "GPU-ab"}}), ElementsAre(2));
  EXPECT_THAT(cards({{kRocr, "GPU-00"}}), IsEmpty());
}

TEST_F(RocmVariables, StopAtTheFirstMistake) {
  EXPECT_THAT(cards({{kHip, "1,4,2"}}), ElementsAre(0));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("\"4\" names no AMD GPU here")));
  EXPECT_THAT(cards({{kHip, "1,1,2"}}), ElementsAre(0, 3));
  EXPECT_THAT(cards({{kRocr, "1,1,2"}}), ElementsAre(0));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("comes twice")));
}

TEST_F(RocmVariables, HideAllWithoutAWarning) {
  for (const char* list : {"", "-1"}) {
    EXPECT_THAT(cards({{kRocr, list}, {kHip, "0"}}), IsEmpty());
    EXPECT_THAT(warnings, IsEmpty());
  }
}

TEST(HipUuid, SpellsOutTheId) {
  EXPECT_EQ(driver_uuid_of("31663964-6530-3935-3764-313337393432"), "1f9de0957d137942");
  const std::string of_cuda = "ffc79498-8ff3-c2dc-3b0d-fafd804516ae";
  EXPECT_EQ(driver_uuid_of(of_cuda), of_cuda);
}

}  // namespace
}  // namespace gputape::sources::amd
