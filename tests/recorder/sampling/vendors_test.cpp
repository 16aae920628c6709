#include "recorder/sampling/fixture.hpp"

namespace gputape::recorder {
namespace {

using enum Metric;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(Sampling, TwoVendorsShareATapeAndTheJobsTotal) {
  add_vendor("a", 1).gpus[0]->held_mib = 100;
  add_vendor("b", 2).gpus[1]->held_mib = 200;
  start();
  run_for(1000);
  finish();
  EXPECT_THAT(facts().drivers, ElementsAre(testing::Key("a"), testing::Key("b")));
  EXPECT_EQ(facts().devices.size(), 3);
  EXPECT_EQ(device("a0").vendor, "a");
  EXPECT_EQ(device("b1").vendor, "b");
  EXPECT_EQ(series({kHost, job_memory_mib}).back().value, 300);
}

TEST_F(Sampling, AVendorThatHangsCostsAnotherNoReading) {
  FakeDevice& gpu = *add_vendor("a", 1).gpus[0];
  add_vendor("b", 1);
  start();
  gpu.hang.is_on = true;
  run_for(5000);
  finish();
  EXPECT_EQ(count("b0", power_w, 0, 5000), 50);
}

TEST_F(Sampling, AVendorThatNeverStartsCostsAnotherNoReading) {
  add_vendor("a", 1).start_hang.is_on = true;
  add_vendor("b", 1);
  start();
  run_for(11'000);
  finish();
  EXPECT_EQ(count("b0", power_w, 0, 11'000), 110);
  EXPECT_THAT(warnings(), testing::Contains(HasSubstr("the a driver has not started after 10 s")));
}

TEST_F(Sampling, AVendorThatCrashedAnEarlierRecorderIsLeftAlone) {
  const FakeVendor& crashed = add_vendor("a", 1);
  add_vendor("b", 1);
  request.crashed_vendors = {"a"};
  start();
  run_for(1000);
  finish();
  EXPECT_EQ(crashed.starts, 0);
  EXPECT_EQ(count("b0", power_w, 0, 1000), 10);
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("no figures of a GPUs: the a library crashed")));
}

TEST_F(Sampling, AnAbsentVendorIsNotMentionedBesideAnother) {
  add_vendor("a", 0);
  add_vendor("b", 1);
  start();
  finish();
  EXPECT_THAT(warnings(), IsEmpty());
  EXPECT_EQ(facts().drivers.size(), 1);
}

TEST_F(Sampling, WithNoVendorAtAllTheCauseIsTold) {
  add_vendor("a", 0);
  start();
  finish();
  EXPECT_THAT(warnings(), ElementsAre("no GPU figures: no driver of a"));
}

}  // namespace
}  // namespace gputape::recorder
