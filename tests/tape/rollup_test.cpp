#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <random>

#include "fixtures.hpp"

namespace gputape::tape {
namespace {

struct RandomTape {
  std::string bytes;
  Millis length_ms = 0;
  size_t events = 0;
};

// Series of every kind, with gaps, repeated times and changes of pace. Values are small enough for
// every sum to be exact.
RandomTape random_tape(std::mt19937& random, unsigned refused_pct) {
  RandomTape tape;
  const auto below = [&](unsigned limit) { return static_cast<std::int64_t>(random() % limit); };
  const auto sink = [&](std::string_view record, RecordType type) {
    if (type != RecordType::header && below(100) < refused_pct) return false;
    tape.events += type == RecordType::event ? 1 : 0;
    tape.bytes += record;
    return true;
  };
  TapeWriter writer(sink, {}, {1 + random() % 3, 2 + random() % 2});
  Stored energy = 0;
  for (auto ticks = below(300); ticks > 0; --ticks) {
    const Millis now = tape.length_ms += below(20) == 0 ? 3000 : 50 * below(4);
    const Millis interval = below(30) == 0 ? 1000 : 100;
    energy = below(50) == 0 ? 0 : energy + below(1000);
    writer.add(kPower, {now, below(70'000), interval});
    writer.add({1, Metric::energy_j}, {now, energy, 100});
    if (below(3) == 0) writer.add({2, Metric::memory_used_mib}, {now, below(300), interval});
    if (below(20) == 0) writer.add({2, Metric::clock_event_reasons}, {now, 1 << below(8), 1000});
    if (below(30) == 0) writer.write(Event{now, "warning", kHost, ""});
    if (below(4) == 0) writer.flush();
  }
  writer.finish({tape.length_ms});
  return tape;
}

void expect_same_statistics(std::string_view bytes, TimeRange range) {
  Statistics fast(open_bytes(bytes, kThroughRollups), range);
  const Statistics slow(open_bytes(bytes), range);
  ASSERT_EQ(fast.tallies.size(), slow.tallies.size());
  for (const auto& [key, expected] : slow.tallies) {
    // A range's edge takes a fraction of a counter's increase, so the order of adding shows.
    Tally& tally = fast.tallies.at(key);
    EXPECT_NEAR(tally.weighted_sum, expected.weighted_sum, 1e-6);
    tally.weighted_sum = expected.weighted_sum;
    EXPECT_EQ(tally, expected) << info(key.metric).name;
  }
}

class Rollups : public testing::TestWithParam<unsigned> {};
INSTANTIATE_TEST_SUITE_P(PercentRefused, Rollups, testing::Values(0, 30));

TEST_P(Rollups, GiveTheStatisticsOfTheSamples) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const RandomTape tape = random_tape(random, GetParam());
    const Offset header_end = records_of(tape.bytes)[0].end;
    expect_same_statistics(tape.bytes, {});
    for (int round = 0; round < 4; ++round) {
      const auto from_ms = static_cast<Millis>(random() % (tape.length_ms + 1)) / 25 * 25;
      const TimeRange range{from_ms,
                            from_ms + static_cast<Millis>(random() % 200) * 25 * round * round};
      const auto cut =
          tape.bytes.substr(0, header_end + random() % (tape.bytes.size() - header_end));
      expect_same_statistics(tape.bytes, range);
      expect_same_statistics(cut, range);
      expect_same_statistics(cut, {});
    }
  }
}

TEST_P(Rollups, LeadToEveryRecordOnce) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const RandomTape tape = random_tape(random, GetParam());
    const Contents linked(open_bytes(tape.bytes, kThroughRollups));
    EXPECT_EQ(linked.series, Contents(open_bytes(tape.bytes)).series);
    EXPECT_EQ(linked.facts.events.size(), tape.events);

    // A broken chain would also pass the above, by falling back to reading everything.
    size_t blocks_in_tail = 0;
    for (const RawRecord& record : records_of(tape.bytes)) {
      if (record.type == RecordType::samples) ++blocks_in_tail;
      if (record.type == RecordType::rollup) blocks_in_tail = 0;
    }
    EXPECT_LE(Statistics(open_bytes(tape.bytes, kThroughRollups)).columns_read, 4 * blocks_in_tail);
  }
}

template <class Item>
bool is_subsequence(const std::vector<Item>& part, const std::vector<Item>& whole) {
  auto next = part.begin();
  for (const Item& item : whole) {
    if (next != part.end() && *next == item) ++next;
  }
  return next == part.end();
}

// damage_test.cpp tries each byte of one tape. This tries any tape, with several faults at once.
RC_GTEST_PROP(AnyTape, GivesOnlyTrueValuesAfterFlipsAndACut, (unsigned seed, bool is_cut)) {
  std::mt19937 random(seed);
  const RandomTape tape = random_tape(random, 0);
  const Contents truth(open_bytes(tape.bytes));
  const auto place = rc::gen::resize(
      rc::kNominalSize, rc::gen::inRange<size_t>(records_of(tape.bytes)[0].end, tape.bytes.size()));
  std::string bytes = tape.bytes;
  for (int flips = *rc::gen::element(0, 1, 1, 5); flips > 0; --flips) {
    char& byte = bytes[*place];
    byte = static_cast<char>(byte ^ *rc::gen::nonZero<std::uint8_t>());
  }
  if (is_cut) bytes.resize(*place);

  for (const Offset way : kBothWays) {
    const Contents read(open_bytes(bytes, way));
    RC_ASSERT(read.facts.length_ms <= tape.length_ms);
    for (const auto& [key, samples] : read.series) {
      RC_ASSERT(is_subsequence(samples, truth.series.at(key)));
    }
    for (const auto& [key, tally] : Statistics(open_bytes(bytes, way)).tallies) {
      const std::vector<Sample>& samples = truth.series.at(key);
      RC_ASSERT(tally.count <= std::ssize(samples));
      RC_ASSERT(std::ranges::count(samples, *tally.last) > 0);
      RC_ASSERT(std::ranges::count(samples, tally.lowest, &Sample::value) > 0);
    }
  }
}

TEST(LongTape, IsSummarisedFromFewRecords) {
  constexpr Millis kBlocks = 70'000;
  std::string bytes;
  TapeWriter writer(appending_to(bytes), {});
  for (Millis second = 0; second < kBlocks; ++second) {
    writer.add(kPower, {second * 1000, 100 + second % 7, 1000});
    writer.flush();
  }
  const Statistics all(open_bytes(bytes, kThroughRollups));
  EXPECT_EQ(all.tallies.at(kPower).count, kBlocks);
  EXPECT_EQ(all.rollups_offered, 3U);
  EXPECT_EQ(all.columns_read, kBlocks % 256U);

  const Statistics part(open_bytes(bytes, kThroughRollups), {10'000'000, 50'000'000});
  EXPECT_EQ(part.tallies.at(kPower).covered_ms, 40'000'000);
  EXPECT_LT(part.rollups_offered, 64U);
  EXPECT_LT(part.columns_read, 3 * 256U);
}

TEST(RollupShape, OneChildIsTakenAsTwo) {
  std::string bytes;
  TapeWriter writer(appending_to(bytes), {}, {0, 1});
  writer.add(kPower, {0, 1, 100});
  writer.flush();
  EXPECT_EQ(records_of(bytes).size(), 4U);
}

}  // namespace
}  // namespace gputape::tape
