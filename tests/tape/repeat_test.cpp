#include <gmock/gmock.h>

#include "fixtures.hpp"

namespace gputape::tape {
namespace {

TEST(RepeatedBytes, CountOnce) {
  const std::string tape = golden("complete");
  const Contents truth(open_bytes(tape));
  const std::vector<RawRecord> records = records_of(tape);
  for (const Offset way : kBothWays) {
    for (const RawRecord& record : records) {
      if (record.type != RecordType::samples && record.type != RecordType::marks) continue;
      for (const Offset until : {record.end, record.end + 5, Offset{tape.size()}}) {
        const Contents twice(open_bytes(tape.substr(0, until) + tape.substr(record.begin), way));
        ASSERT_EQ(twice.series, truth.series) << record.begin << " to " << until;
        ASSERT_EQ(twice.batches, truth.batches) << record.begin << " to " << until;
        ASSERT_TRUE(damaged(twice.facts));
        ASSERT_EQ(twice.facts.events.size(), truth.facts.events.size() + 1);
      }
    }
  }
}

TEST(RepeatedBytes, AreNoDamageIfTheyCanBeTrue) {
  std::string bytes;
  TapeWriter writer(appending_to(bytes), {});
  for (int i = 0; i < 2; ++i) {
    writer.write(MarkBatch{1, {}, 100, {}});
    writer.write(Event{5, "xid", 1, "GPU 0 reported Xid 13", 13});
    writer.add(kPower, {5, 7000, 100});
    writer.flush();
  }
  const Contents read(open_bytes(bytes));
  EXPECT_EQ(read.batches.size(), 2U);
  EXPECT_EQ(read.series.at(kPower).size(), 2U);
  EXPECT_EQ(read.facts.events.size(), 2U);
}

}  // namespace
}  // namespace gputape::tape
