#include "os/system/clock.hpp"

#include <gtest/gtest.h>

namespace gputape::os {
namespace {

TEST(Clock, WritesInstantsInUtc) {
  EXPECT_EQ(iso_utc(1'767'605'400'007), "2026-01-05T09:30:00.007Z");
  EXPECT_EQ(iso_utc(-1), "1969-12-31T23:59:59.999Z");
}

}  // namespace
}  // namespace gputape::os
