#include "link/mark_ring.hpp"

#include <gtest/gtest.h>

#include <random>

#include "link/shared_memory.hpp"

namespace gputape {
namespace {

class Ring : public testing::Test {
 protected:
  void put(MarkKind kind, std::uint64_t id, std::string_view name = {}) {
    ring.put(nanos_of(steady_now()), kind, id, name);
  }
  MarkBatch take() { return ring.take(cursor, origin); }

  SharedMemory memory = SharedMemory::create(sizeof(MarkRing));
  MarkRing& ring = *memory.as<MarkRing>();
  MarkRing::Cursor cursor;
  SteadyTime origin = steady_now();
};

TEST_F(Ring, NamesOfAnyLengthSurviveWrappingAround) {
  for (std::uint64_t id = 0; id < 30'000; ++id) {
    const std::string name(id % 256, static_cast<char>('a' + id % 26));
    put(MarkKind::span_begin, id, name);
    const MarkBatch batch = take();
    ASSERT_EQ(batch.marks.size(), 1);
    ASSERT_EQ(batch.marks[0].name, name);
    ASSERT_EQ(batch.marks[0].id, id);
  }
}

TEST_F(Ring, WhenFullItDropsAndCounts) {
  for (int i = 0; i < 200'000; ++i) put(MarkKind::step_begin, 1);
  put(MarkKind::span_end, 1);
  const MarkBatch full = take();
  EXPECT_GE(full.marks.size(), 65'536);
  EXPECT_EQ(full.marks.size() + full.dropped, 200'001);
  EXPECT_EQ(full.marks.back().kind, MarkKind::span_end);
  put(MarkKind::step_end, 1);
  const MarkBatch next = take();
  EXPECT_EQ(next.marks.size(), 1);
  EXPECT_EQ(next.dropped, 0);
}

TEST_F(Ring, ScribblingLosesMarksButInventsNone) {
  std::mt19937 random(1);
  for (int round = 0; round < 50; ++round) {
    put(MarkKind::step_begin, 1);
    std::generate_n(memory.as<char>(), 4096, [&] { return static_cast<char>(random()); });
    const MarkBatch batch = take();
    EXPECT_TRUE(batch.marks.empty());
    EXPECT_GT(batch.dropped, 0);
  }
}

}  // namespace
}  // namespace gputape
