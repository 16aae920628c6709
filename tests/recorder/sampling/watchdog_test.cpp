#include "recorder/sampling/fixture.hpp"

namespace gputape::recorder {
namespace {

using enum Metric;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(Sampling, AGpuThatHangsCostsTheOthersUnderTwoSeconds) {
  FakeVendor& vendor = add_vendor("a", 2);
  start();
  vendor.gpus[0]->hang.is_on = true;
  run_for(5000);
  EXPECT_EQ(scheduler->thread_count(), 2);
  vendor.gpus[0]->hang.is_on = false;
  run_for(1000);
  EXPECT_EQ(scheduler->thread_count(), 1);
  finish();
  EXPECT_EQ(count("a1", power_w, 2000, 6000), 40);
  EXPECT_EQ(count("a0", power_w, 1, 5000), 0);
  EXPECT_EQ(count("a0", power_w, 5100, 6000), 9);
  EXPECT_THAT(event_kinds(), ElementsAre("driver_stall", "recovered"));
  EXPECT_EQ(facts().events.at(0).time_ms, 100);
}

TEST_F(Sampling, EachOfSeveralHungGpusIsToldOfAndNoneHoldsUpTheEnd) {
  FakeVendor& vendor = add_vendor("a", 2);
  start();
  for (const auto& gpu : vendor.gpus) gpu->hang.is_on = true;
  run_for(5000);
  finish();
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("GPU 0 stopped answering"),
                                      HasSubstr("GPU 1 stopped answering")));
  EXPECT_EQ(count("a0", power_w, 1, 5000) + count("a1", power_w, 1, 5000), 0);
}

TEST_F(Sampling, AMachineThatWasSuspendedInACallHasNotStalled) {
  FakeDevice& gpu = *add_vendor("a", 1).gpus[0];
  start();
  gpu.hang.is_on = true;
  run_for(100);
  clock.advance(3'600'000);
  scheduler->check();
  gpu.hang.is_on = false;
  run_for(2000);
  finish();
  EXPECT_THAT(event_kinds(), IsEmpty());
}

TEST_F(Sampling, MemoryLastSeenOnAHungGpuIsNotAddedToLaterPeaks) {
  FakeVendor& vendor = add_vendor("a", 2);
  start();
  vendor.gpus[0]->held_mib = 5000;
  run_for(1000);
  vendor.gpus[0]->hang.is_on = true;
  run_for(2000);
  vendor.gpus[1]->held_mib = 6000;
  run_for(1000);
  finish();
  std::set<Stored> totals;
  for (const Sample& sample : series({kHost, job_memory_mib})) totals.insert(sample.value);
  EXPECT_THAT(totals, ElementsAre(0, 5000, 6000));
}

}  // namespace
}  // namespace gputape::recorder
