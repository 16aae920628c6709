#include "base/units.hpp"

#include <gtest/gtest.h>

namespace gputape {
namespace {

TEST(Units, ParsesDurations) {
  EXPECT_EQ(parse_duration("100ms"), 100);
  EXPECT_EQ(parse_duration("1.5"), 1500);
  EXPECT_EQ(parse_duration(" 1 h 30 min "), 5'400'000);
  EXPECT_EQ(parse_duration("1m30s"), 90'000);
  EXPECT_EQ(parse_duration("7d"), 604'800'000);
  for (const char* text : {"", "s", "-1s", "1x", "1h30", "1.2.3s", "1e3", "nan", "99999999999d"}) {
    EXPECT_EQ(parse_duration(text), std::nullopt) << text;
  }
}

TEST(Units, DurationsRoundIntoTheNextUnit) {
  EXPECT_EQ(format_duration(0.25), "250 ms");
  EXPECT_EQ(format_duration(0.9996), "1.0 s");
  EXPECT_EQ(format_duration(59.96), "1 min 0 s");
  EXPECT_EQ(format_duration(3599.6), "1 h 0 min");
  EXPECT_EQ(format_duration(90'000), "1 d 1 h");
}

TEST(Units, EnergyKeepsThreeDigits) {
  EXPECT_EQ(format_energy(1.234), "1.23 J");
  EXPECT_EQ(format_energy(99.96), "100 J");
  EXPECT_EQ(format_energy(999.6), "1.00 kJ");
  EXPECT_EQ(format_energy(36'000), "36.0 kJ");
  EXPECT_EQ(format_energy(1.8e6), "0.50 kWh");
  EXPECT_EQ(format_energy(3.6e6), "1.00 kWh");
}

TEST(Units, ParsesAmountsWithOrWithoutAUnit) {
  EXPECT_EQ(parse_amount("20GiB", "MiB"), 20'480);
  EXPECT_EQ(parse_amount("20480", "MiB"), 20'480);
  EXPECT_NEAR(parse_amount("1 gb", "MiB").value(), 953.674, 0.001);
  EXPECT_EQ(parse_amount("2kWh", "J"), 7.2e6);
  EXPECT_EQ(parse_amount("1e3", "J"), 1000);
  EXPECT_DOUBLE_EQ(parse_amount("0.2s", "ms").value(), 200);
  EXPECT_EQ(parse_amount("1h30m", "s"), 5400);
  for (const char* text : {"", "GiB", "-1", "nan", "inf", "1e999", "20G", "20 W", "1,5"})
    EXPECT_FALSE(parse_amount(text, "MiB")) << text;
  EXPECT_FALSE(parse_amount("5mJ", "J"));
}

TEST(Units, GroupsDigits) {
  EXPECT_EQ(format_mib(19818), "19,818 MiB");
  EXPECT_EQ(grouped_digits(999.6), "1,000");
  EXPECT_EQ(grouped_digits(-123), "-123");
  EXPECT_EQ(grouped_digits(-1234567), "-1,234,567");
  EXPECT_EQ(grouped_digits(-0.2), "0");
}

}  // namespace
}  // namespace gputape
