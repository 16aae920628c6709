#include "analysis/machine/users.hpp"

#include <gmock/gmock.h>

#include "support/made_tape.hpp"
#include "tape/fixtures.hpp"

namespace gputape::analysis {
namespace {

TEST(Users, TheGoldenTapeGivesTheSameThroughItsRollup) {
  for (const tape::Offset way : tape::kBothWays) {
    TapeSet tapes = tape_set(tape::open_bytes(tape::golden("usage"), way));
    const MachineUsage usage = usage_in(tapes, tapes.span()).value();
    ASSERT_EQ(usage.users.size(), 2);
    EXPECT_EQ(usage.users[0].user, "üser");
    EXPECT_EQ(usage.users[0].total, (Account{135'000, 135'000, 0, 0, 21'600'000}));
    EXPECT_EQ(usage.users[0].memory_peak_mib, 6000);
    EXPECT_FALSE(usage.users[1].is_energy_known());
    ASSERT_EQ(usage.idle.size(), 1);
    EXPECT_EQ(usage.idle[0].when.length_ms(), 180'000);
    EXPECT_THAT(usage.idle[0].process.command, testing::ElementsAre("python", "train.py"));
    EXPECT_EQ(usage_in(tapes, {61'000, 180'000})->users[0].total.held_ms, 90'000);
  }
}

Usage second_of_usage(Millis end_ms) { return {end_ms, 1000, {{{1, 7}, {1000}}}, {}, {}, {}}; }

TEST(Users, HostsAddUpByNameAndNotByNumber) {
  std::vector<tape::TapeReader> readers;
  for (const auto& [host, user] : {std::pair{"a", "first"}, {"b", "first"}, {"c", "second"}}) {
    std::string bytes;
    tape::TapeWriter writer(tape::appending_to(bytes), tape::new_header("nvml", host, 1000));
    DeviceInfo device;
    device.source = 1;
    writer.write(device);
    writer.write(ProcessInfo{0, 50, 7, user});
    writer.write(second_of_usage(1000));
    readers.push_back(tape::open_bytes(bytes));
  }
  TapeSet tapes(std::move(readers));
  const MachineUsage usage = usage_in(tapes, tapes.span()).value();
  ASSERT_EQ(usage.users.size(), 2);
  EXPECT_EQ(usage.users[0].total.held_ms, 2000);
  EXPECT_THAT(usage.users[0].hosts, testing::ElementsAre("a", "b"));
  EXPECT_EQ(usage.users[1].user, "second");
}

TEST(Users, WhatTheDiskRefusedComesWithTheNextRecord) {
  std::string bytes;
  bool has_room = true;
  tape::TapeWriter writer(
      [&](std::string_view record, tape::RecordType type) {
        return has_room && tape::appending_to(bytes)(record, type);
      },
      tape::new_header("nvml", "a", 1000));
  DeviceInfo device;
  device.source = 1;
  writer.write(device);
  for (Millis end_ms = 1000; end_ms <= 5000; end_ms += 1000) {
    has_room = end_ms != 2000 && end_ms != 3000;
    writer.write(second_of_usage(end_ms));
  }
  TapeSet tapes = tape_set(tape::open_bytes(bytes));
  EXPECT_EQ(usage_in(tapes, tapes.span())->users.at(0).total.held_ms, 5000);
}

}  // namespace
}  // namespace gputape::analysis
