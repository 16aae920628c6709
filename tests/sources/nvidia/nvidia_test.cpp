#include <gtest/gtest.h>

#include "sources/nvidia/backend.hpp"
#include "sources/nvidia/library.hpp"

namespace gputape::sources::nvml {
namespace {

TEST(PidRules, DependOnTheDriverOnlyInAContainer) {
  EXPECT_FALSE(pid_rules("470.1", false, false).may_be_foreign);
  EXPECT_TRUE(pid_rules("535.104.05", true, false).are_foreign);
  EXPECT_FALSE(pid_rules("535.113.01", true, false).are_foreign);
  EXPECT_TRUE(pid_rules("565.57", true, false).loads_are_foreign);
  EXPECT_FALSE(pid_rules("580.65.06", true, false).may_be_foreign);
  EXPECT_TRUE(pid_rules("580.65.06", false, true).may_be_foreign);
}

TEST(NvmlStatus, BecomesANeutralOutcome) {
  EXPECT_TRUE(result_of(Status::success).is_ok());
  EXPECT_EQ(result_of(Status::not_ready).outcome, Outcome::no_data);
  EXPECT_EQ(result_of(Status::function_not_found).outcome, Outcome::unsupported);
  EXPECT_EQ(result_of(Status::no_permission).outcome, Outcome::denied);
  EXPECT_EQ(result_of(Status::reset_required).outcome, Outcome::lost);
  EXPECT_EQ(result_of(Status::unknown).outcome, Outcome::passing);
  EXPECT_EQ(result_of(Status::unknown).reason, "NVML error 999");
}

}  // namespace
}  // namespace gputape::sources::nvml
