#include "link/ring_reader.hpp"

#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "os/ipc/shared_memory.hpp"
#include "os/system/clock.hpp"

namespace gputape::link {
namespace {

class Ring : public testing::Test {
 protected:
  void put(client::MarkKind kind, std::uint64_t id, std::string_view name = {}) {
    ring.put(nanos_of(os::steady_now()), kind, id, name);
  }
  MarkBatch take() { return take_from(reader); }

  MarkBatch take_from(RingReader& from) const {
    MarkBatch all;
    from.take(origin, 1000, [&](const MarkBatch& batch) {
      EXPECT_LE(batch.marks.size(), 1000);
      EXPECT_EQ(all.dropped, 0) << "a loss comes last";
      all.marks.insert(all.marks.end(), batch.marks.begin(), batch.marks.end());
      all.dropped = batch.dropped;
    });
    return all;
  }

  os::SharedMemory memory = os::SharedMemory::create(sizeof(client::Ring));
  client::Ring& ring = *memory.as<client::Ring>();
  RingReader reader{ring, 0};
  SteadyTime origin = os::steady_now();
};

TEST_F(Ring, NamesOfAnyLengthSurviveWrappingAround) {
  for (std::uint64_t id = 0; id < 30'000; ++id) {
    const std::string name(id % 256, static_cast<char>('a' + id % 26));
    put(client::MarkKind::span_begin, id, name);
    const MarkBatch batch = take();
    ASSERT_EQ(batch.marks.size(), 1);
    ASSERT_EQ(batch.marks[0].name, name);
    ASSERT_EQ(batch.marks[0].id, id);
  }
}

TEST_F(Ring, OfASecondCopyOfTheLibraryHasIdsOfItsOwn) {
  put(client::MarkKind::span_begin, 1, "a");
  RingReader second(ring, 1);
  EXPECT_EQ(take_from(second).marks.at(0).id, (std::uint64_t{1} << 48) + 1);
}

TEST_F(Ring, KeepsTheLayoutOfTheFirstRelease) {
  EXPECT_EQ(sizeof ring, 128 + (1 << 21));
  EXPECT_EQ(offsetof(client::Ring, rank_word), 16);
  EXPECT_EQ(offsetof(client::Ring, tail), 64);
}

TEST_F(Ring, WhenFullItDropsAndCounts) {
  for (int i = 0; i < 200'000; ++i) put(client::MarkKind::step_begin, 1);
  put(client::MarkKind::span_end, 1);
  const MarkBatch full = take();
  EXPECT_GE(full.marks.size(), 65'536);
  EXPECT_EQ(full.marks.size() + full.dropped, 200'001);
  EXPECT_EQ(full.marks.back().kind, client::MarkKind::span_end);
  put(client::MarkKind::step_end, 1);
  const MarkBatch next = take();
  EXPECT_EQ(next.marks.size(), 1);
  EXPECT_EQ(next.dropped, 0);
}

// ThreadSanitizer cannot see from one process into another, so here both ends are threads.
TEST_F(Ring, LosesNothingUncountedWhileBothEndsWork) {
  constexpr std::uint64_t kMarks = 30'000;  // enough to go round it twice
  const auto name_of = [](std::uint64_t id) {
    return std::string(id % 256, static_cast<char>('a' + id % 26));
  };
  std::thread job([&] {
    for (std::uint64_t id = 0; id < kMarks; ++id)
      put(client::MarkKind::span_begin, id, name_of(id));
  });
  std::uint64_t accounted = 0;
  std::uint64_t wrong = 0;
  for (std::uint64_t next_id = 0; accounted < kMarks; std::this_thread::yield()) {
    const MarkBatch batch = take();
    for (const Mark& mark : batch.marks) {
      if (mark.id < next_id || mark.name != name_of(mark.id)) ++wrong;
      next_id = mark.id + 1;
    }
    accounted += batch.marks.size() + batch.dropped;
  }
  job.join();
  EXPECT_EQ(accounted, kMarks);
  EXPECT_EQ(wrong, 0);
}

TEST_F(Ring, ScribblingLosesMarksButInventsNone) {
  std::mt19937 random(1);
  for (int round = 0; round < 50; ++round) {
    put(client::MarkKind::step_begin, 1);
    std::generate_n(memory.as<char>(), 4096, [&] { return static_cast<char>(random()); });
    const MarkBatch batch = take();
    EXPECT_TRUE(batch.marks.empty());
    EXPECT_GT(batch.dropped, 0);
  }
}

}  // namespace
}  // namespace gputape::link
