#include <gtest/gtest.h>

#include "fixtures.hpp"

namespace gputape::tape {
namespace {

// Cut anywhere, as a disk may show it.
TEST(CatchUp, GivesWhatOpeningAnewWouldOrSaysThatItCannot) {
  const std::string whole = golden("complete");
  const os::Fd file = os::memory_file();
  size_t written = whole.size() / 3;
  os::write_all(file.get(), whole.substr(0, written));
  const auto open = [&] { return TapeReader(os::duplicate_high(file.get()), "", kThroughRollups); };
  TapeReader reader = open();
  int caught_up = 0;
  for (; written < whole.size(); written += 37) {
    os::write_all(file.get(), whole.substr(written, 37));
    const bool has_caught_up = reader.catch_up(os::file_status(file.get()).value());
    caught_up += has_caught_up ? 1 : 0;
    if (!has_caught_up) reader = open();
    const Contents ours(reader.copy());
    const Contents anew(open());
    ASSERT_EQ(ours.series, anew.series);
    ASSERT_EQ(ours.lists, anew.lists);
    ASSERT_EQ(ours.facts.devices, anew.facts.devices);
    ASSERT_EQ(ours.facts.length_ms, anew.facts.length_ms);
  }
  EXPECT_GT(caught_up, 10);
  os::write_all(file.get(), "bytes that are no record");
  EXPECT_FALSE(reader.catch_up(os::file_status(file.get()).value()));
}

}  // namespace
}  // namespace gputape::tape
