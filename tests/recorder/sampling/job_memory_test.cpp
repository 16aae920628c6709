#include "recorder/sampling/fixture.hpp"

namespace gputape::recorder {
namespace {

using JobMemory = Sampling;

TEST_F(JobMemory, APeakIsSeenThoughANeighbourFreesAsMuch) {
  FakeDevice& gpu = *add_vendor("a", 1).gpus[0];
  gpu.neighbour_mib = 30'000;
  gpu.held_mib = 1000;
  start();
  run_for(1200);
  gpu.neighbour_mib = 10'000;
  gpu.held_mib = 21'000;
  run_for(500);
  gpu.neighbour_mib = 30'000;
  gpu.held_mib = 1000;
  run_for(1000);
  finish();
  const auto& samples = series({1, Metric::job_memory_mib});
  EXPECT_THAT(samples, testing::Contains(testing::Field(&Sample::value, 21'000)).Times(5));
}

TEST_F(JobMemory, AJobThatIsAloneIsListedOnceASecond) {
  FakeDevice& gpu = *add_vendor("a", 1).gpus[0];
  gpu.held_mib = 1000;
  start();
  run_for(2500);
  EXPECT_EQ(gpu.lists, 3);
}

}  // namespace
}  // namespace gputape::recorder
