#include "recorder/sampling/fixture.hpp"

namespace gputape::recorder {
namespace {

class Allowance : public Sampling {
 protected:
  // Of 20 s, once the costs are known and the burst of lists is spent.
  double held_share(FakeVendor& vendor, bool does_memory_change) {
    const auto spent_ms_after = [&](Millis length_ms) {
      for (Millis done_ms = 0; done_ms < length_ms; done_ms += 200) {
        for (size_t i = 0; does_memory_change && i < vendor.gpus.size(); ++i)
          vendor.gpus[i]->held_mib += 1;
        run_for(200);
      }
      Millis spent_ms = 0;
      for (const auto& gpu : vendor.gpus) spent_ms += gpu->spent_ms;
      return spent_ms;
    };
    const Millis before_ms = spent_ms_after(10'000);
    return to_seconds(spent_ms_after(20'000) - before_ms) / 20;
  }
};

TEST_F(Allowance, ACostlyFastProbeLeavesTheSlowOnesTheirPace) {
  FakeDevice& gpu = *add_vendor("a", 1).gpus[0];
  gpu.cost_ms[FakeDevice::power] = 20;
  gpu.cost_ms[FakeDevice::temperature] = 2;
  start();
  run_for(15'000);
  finish();
  EXPECT_EQ(count("a0", Metric::temperature_c, 5000, 15'000), 10);
}

TEST_F(Allowance, CoversTheGpusOnWhichTheJobIsOnlyLookedFor) {
  FakeVendor& vendor = add_vendor("a", 8);
  vendor.visible = 1;
  for (const auto& gpu : vendor.gpus) gpu->list_cost_ms = 5;
  vendor.gpus[0]->cost_ms[FakeDevice::power] = 2;
  start();
  EXPECT_LE(held_share(vendor, false), 0.02);
  vendor.gpus[7]->held_mib = 100;
  run_for(10'000);
  finish();
  EXPECT_EQ(device("a7").used_by_job, true);
}

TEST_F(Allowance, CoversTheListsThatChangesOfMemoryPrompt) {
  FakeVendor& vendor = add_vendor("a", 4);
  for (const auto& gpu : vendor.gpus) {
    gpu->list_cost_ms = 2;
    gpu->cost_ms[FakeDevice::power] = 1;
  }
  start();
  EXPECT_LE(held_share(vendor, true), 0.05);
}

}  // namespace
}  // namespace gputape::recorder
