// From the job's rings through the queue for the disk to a reader of the tape.

#include <gtest/gtest.h>

#include <random>

#include "link/ring_reader.hpp"
#include "os/ipc/shared_memory.hpp"
#include "recorder/storage/disk_writer.hpp"
#include "tape/fixtures.hpp"

namespace gputape::recorder {
namespace {

struct Offered {
  std::int64_t readings = 0;  // with process lists
  std::array<std::uint64_t, 3> marks{};

  bool operator==(const Offered&) const = default;
};

class StallingDisk {
 public:
  StallingDisk(QueueRoom room, unsigned seed) : room_(room), random_(seed) {}

  // Each second has readings, marks at any rate, and a disk that may take nothing.
  Offered record(int seconds, std::uint64_t stalled_pct, std::uint64_t most_marks) {
    Offered offered;
    for (Millis second = 0; second < seconds; ++second) {
      for (Millis tick = 0, ticks = static_cast<Millis>(below(30)); tick < ticks; ++tick) {
        const SeriesKey key{static_cast<SourceId>(1 + below(3)), Metric::power_w};
        // Now and then a time goes back.
        const Millis time_ms = 1000 * second + (below(100) == 0 ? -2000 : tick);
        writer_.add(key, {time_ms, static_cast<Stored>(below(70'000)), below(50) == 0 ? 200 : 100});
        ++offered.readings;
      }
      if (below(3) == 0) {
        writer_.write(ProcessList{1000 * second, 1, {{7, second, true, "python"}}});
        last_list_ms = 1000 * second;
        ++offered.readings;
      }
      for (std::uint32_t pid = 0; pid < offered.marks.size(); ++pid)
        offered.marks[pid] += mark(pid, below(1 + (most_marks >> below(12))));
      writer_.flush();
      if (below(8) == 0) is_stalled_ = below(100) < stalled_pct;
      if (!is_stalled_) waiting_bytes_ = 0;
    }
    writer_.finish({Millis{1000} * seconds});
    return offered;
  }

  std::string bytes;
  Millis last_list_ms = 0;

 private:
  struct Link {
    os::SharedMemory memory = os::SharedMemory::create(sizeof(client::Ring));
    client::Ring& ring = *memory.as<client::Ring>();
    link::RingReader reader{ring, 0};
  };

  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }

  std::uint64_t mark(std::uint32_t pid, std::uint64_t count) {
    // Long names fill a ring with few marks.
    const std::string name(client::Ring::kLongestName, 'x');
    for (std::uint64_t i = 0; i < count; ++i) {
      const auto kind = static_cast<client::MarkKind>(1 + below(5));
      links_[pid].ring.put(marked_ns_ += 1000, kind, 1 + below(4), below(10) > 0 ? name : "");
    }
    links_[pid].reader.take(origin_, 1 + below(500), [&](MarkBatch& batch) {
      batch.pid = pid;
      writer_.write(batch);
    });
    return count;
  }

  QueueRoom room_;
  std::mt19937_64 random_;
  // A mark a microsecond, none of them in the future.
  SteadyTime origin_ = os::steady_now() - std::chrono::seconds(2);
  std::int64_t marked_ns_ = nanos_of(origin_);
  std::array<Link, 3> links_;
  size_t waiting_bytes_ = 0;
  bool is_stalled_ = false;
  tape::TapeWriter writer_{[this](std::string_view record, tape::RecordType type) {
                             if (!room_.admits(type, waiting_bytes_)) return false;
                             waiting_bytes_ += record.size();
                             bytes += record;
                             return true;
                           },
                           {},
                           {4, 2, 300}};
};

struct Accounts {
  explicit Accounts(const tape::Contents& contents) {
    all.readings = std::ssize(contents.lists);
    for (const auto& [key, samples] : contents.series) all.readings += std::ssize(samples);
    for (const Event& event : contents.facts.events) {
      all.readings += event.count.value_or(0);
      has_refused_readings |= event.message.find("disk") != std::string::npos;
    }
    for (const MarkBatch& batch : contents.batches) {
      all.marks.at(batch.pid) += batch.marks.size() + batch.dropped;
      has_lost_marks |= batch.dropped > 0;
    }
  }

  Offered all;
  bool has_refused_readings = false;
  bool has_lost_marks = false;
};

TEST(Losses, WhatIsOnTheTapePlusWhatIsCountedAsDroppedIsWhatWasOffered) {
  int with_lost_readings = 0;
  int with_lost_marks = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    const size_t room = size_t{200} << seed % 8;
    StallingDisk disk({room, 2 * room}, seed);
    const Offered offered =
        disk.record(40, std::uint64_t{seed % 5} * 25, seed % 13 == 0 ? 12'000 : 300);
    for (const tape::Offset way : tape::kBothWays) {
      const tape::Contents contents(tape::open_bytes(disk.bytes, way));
      const Accounts found(contents);
      ASSERT_TRUE(found.all == offered) << "seed " << seed;
      ASSERT_FALSE(tape::damaged(contents.facts));
      ASSERT_EQ(contents.lists.back().time_ms, disk.last_list_ms);
      with_lost_readings += found.has_refused_readings ? 1 : 0;
      with_lost_marks += found.has_lost_marks ? 1 : 0;
    }
  }
  EXPECT_GT(with_lost_readings, 10);
  EXPECT_GT(with_lost_marks, with_lost_readings);
}

TEST(Losses, NoFloodOfMarksTakesTheRoomOfReadings) {
  StallingDisk disk({4000, 40'000}, 1);
  disk.record(40, 100, 5000);
  const Accounts found{tape::Contents(tape::open_bytes(disk.bytes))};
  EXPECT_TRUE(found.has_lost_marks);
  EXPECT_FALSE(found.has_refused_readings);
}

}  // namespace
}  // namespace gputape::recorder
