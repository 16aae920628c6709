#include <gtest/gtest.h>

#include "analysis/summarize.hpp"
#include "analysis/summary/summary.hpp"
#include "support/made_tape.hpp"

namespace gputape::analysis {
namespace {

TEST(TwoVendors, KeepTheirOrderWhicheverDriverStartedFirst) {
  using Vendors = std::vector<std::string>;
  for (const Vendors& started : {Vendors{"acme", "nvidia"}, Vendors{"nvidia", "acme"}}) {
    MadeTape tape(2000);
    for (const std::string& vendor : started) {
      tape.writer.write(Driver{"1.0", "", false, vendor, vendor + "-api"});
      DeviceInfo& device = tape.gpu("GPU-" + vendor);
      device.vendor = vendor;
      tape.constant(device.source, Metric::utilization_pct, 50);
    }
    TapeSet tapes = tape_set(tape.reader());
    const Summary summary = summarize(tapes);
    EXPECT_EQ(summary.source, "nvidia-api");
    EXPECT_EQ(summary.gpus.at(0).device.vendor, "nvidia");
    EXPECT_EQ(summary.gpus.at(1).device.vendor, "acme");
  }
}

}  // namespace
}  // namespace gputape::analysis
