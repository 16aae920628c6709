#include <gmock/gmock.h>

#include <random>

#include "fixtures.hpp"

namespace gputape::tape {
namespace {

using testing::HasSubstr;

std::string refusal_of(std::string_view bytes, Offset way = TapeReader::kReadWholeBytes) {
  try {
    open_bytes(bytes, way);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

bool same_bulk(const Contents& a, const Contents& b) {
  return a.series == b.series && a.lists == b.lists && a.batches == b.batches;
}

bool same_facts(const TapeFacts& a, const TapeFacts& b) {
  const auto spelt = [](const auto& fact) { return fact ? encode(*fact) : ""; };
  return a.header.id == b.header.id && a.devices == b.devices && a.length_ms == b.length_ms &&
         a.drivers == b.drivers && spelt(a.job) == spelt(b.job) &&
         spelt(a.ending) == spelt(b.ending);
}

class Damage : public testing::TestWithParam<Offset> {
 protected:
  static Contents read(std::string_view bytes) { return Contents(open_bytes(bytes, GetParam())); }

  const RawRecord& first(RecordType type) const {
    return *std::find_if(records.begin(), records.end(),
                         [&](const RawRecord& record) { return record.type == type; });
  }

  std::string with(const RawRecord& record, const std::string& payload) const {
    return tape.substr(0, record.begin) + frame_record(record.type, payload) +
           tape.substr(record.end);
  }

  const std::string tape = golden("complete");
  const std::vector<RawRecord> records = records_of(tape);
  const Contents truth{open_bytes(tape)};
};
INSTANTIATE_TEST_SUITE_P(BothWays, Damage, testing::ValuesIn(kBothWays));

TEST_P(Damage, ACutAtAnyByteKeepsEveryWholeRecord) {
  for (size_t size = kTapeMagic.size(); size < records[0].end; ++size) {
    ASSERT_THAT(refusal_of(tape.substr(0, size), GetParam()), HasSubstr("cut off")) << size;
  }
  size_t blocks = 0;
  for (size_t i = 1; i < records.size(); ++i) {
    const Contents before(open_bytes(tape.substr(0, records[i].begin)));
    ASSERT_EQ(before.series.empty() ? 0 : before.series.at(kPower).size(), 10 * blocks);
    blocks += records[i].type == RecordType::samples ? 1 : 0;
    for (size_t size = records[i].begin; size < records[i].end; ++size) {
      const Contents cut = read(tape.substr(0, size));
      ASSERT_TRUE(same_bulk(cut, before) && same_facts(cut.facts, before.facts)) << size;
      ASSERT_FALSE(damaged(cut.facts)) << size;
    }
  }
}

TEST_P(Damage, AFlipOfAnyByteCostsOnlyItsRecord) {
  for (const RawRecord& record : records) {
    const Contents without(open_bytes(tape.substr(0, record.begin) + tape.substr(record.end)));
    for (size_t at = record.begin; at < record.end; ++at) {
      std::string bytes = tape;
      bytes[at] = static_cast<char>(bytes[at] ^ (1 << at % 8));
      const Contents flipped = read(bytes);
      ASSERT_TRUE(same_bulk(flipped, without) && same_facts(flipped.facts, without.facts)) << at;
      // A last record that claims to be longer looks like one still being written.
      ASSERT_TRUE(damaged(flipped.facts) || record.end == tape.size()) << at;
    }
  }
}

TEST_P(Damage, AFlippedMagicLosesNothing) {
  for (size_t at = 0; at < kTapeMagic.size(); ++at) {
    std::string bytes = tape;
    bytes[at] = '?';
    EXPECT_TRUE(same_bulk(read(bytes), truth));
    EXPECT_TRUE(damaged(read(bytes).facts));
  }
}

TEST_P(Damage, ZerosLeftByACrashAreATornTailButOtherBytesAreNot) {
  const std::string zeros(100'000, '\0');
  EXPECT_FALSE(damaged(read(tape + zeros).facts));
  EXPECT_FALSE(damaged(read(tape.substr(0, tape.size() - 20) + zeros).facts));
  EXPECT_TRUE(damaged(read(tape + "a line from some log\n").facts));
}

TEST_P(Damage, InsertedBytesVoidTheRollupsButLoseNothing) {
  const std::string bytes = std::string(tape).insert(first(RecordType::marks).begin, 5000, '\xFF');
  EXPECT_TRUE(same_bulk(read(bytes), truth));
  EXPECT_TRUE(damaged(read(bytes).facts));
}

TEST_P(Damage, AnAppendedTapeIsLeftOut) {
  for (const std::string& second :
       {tape, golden("later-release"), golden("later-release").substr(12)}) {
    const Contents joined = read(tape + second);
    EXPECT_TRUE(same_bulk(joined, truth) && same_facts(joined.facts, truth.facts));
    EXPECT_TRUE(damaged(joined.facts));
  }
  EXPECT_TRUE(same_bulk(read(golden("cut-off") + tape), read(golden("cut-off"))));
  EXPECT_THAT(refusal_of(tape.substr(0, 100) + tape, GetParam()), HasSubstr("cut off"));
}

TEST_P(Damage, APayloadThatEndsEarlyIsReported) {
  for (const RawRecord& record : records) {
    if (record.type == RecordType::rollup) continue;
    const Contents rest = read(with(record, record.payload.substr(0, record.payload.size() - 1)));
    EXPECT_TRUE(damaged(rest.facts)) << record.begin;
    EXPECT_GE(rest.series.at(kPower).size(), 80U);
  }
}

TEST_P(Damage, JsonOfTheWrongShapeIsReported) {
  for (const std::string& json : std::vector<std::string>{
           "", "[]", "{}", R"({"source":0})", R"({"source":-1})", R"({"source":4097})",
           R"({"source":1.5})", R"({"source":1,"name":5})", R"({"source":1,"missing":[1]})",
           R"({"source":1,"index":1e300})", R"({"source":1,"index":4294967296})",
           R"({"source":1,"index":0.5})", R"({"source":1,"rejected":{"power_w":1e18}})",
           std::string(100'000, '[')}) {
    const Contents rest = read(tape + frame_record(RecordType::device, json));
    EXPECT_TRUE(damaged(rest.facts)) << json.substr(0, 40);
    EXPECT_EQ(rest.facts.devices, truth.facts.devices);
  }
}

TEST_P(Damage, AReadingBeyondTheLimitIsReported) {
  const Millis time_ms = 20'000;
  for (const Stored value : {INT64_MIN, -kReadingLimit - 1, -kReadingLimit, kReadingLimit - 1,
                             kReadingLimit, INT64_MAX}) {
    const std::array columns{Column{kPower, 100, {&time_ms, 1}, {&value, 1}}};
    const Contents more = read(tape + frame_record(RecordType::samples, encode_samples(columns)));
    const bool is_kept = value == -kReadingLimit || value == kReadingLimit - 1;
    EXPECT_EQ(more.series.at(kPower).back().value == value, is_kept) << value;
    EXPECT_EQ(damaged(more.facts), !is_kept) << value;
  }
}

TEST_P(Damage, ARollupThatNoReadingsCouldGiveIsNotUsed) {
  const RawRecord& record = first(RecordType::rollup);
  const MetricNumbers numbers = decode_header(records[0].payload).second;
  const auto tallies_after = [&](void (*change)(Tally&)) {
    Rollup rollup = decode_rollup({record.type, record.payload, record.begin, record.end}, numbers);
    change(rollup.series.at(kPower));
    const auto bytes = tape.substr(0, record.begin) + frame_record(record.type, encode(rollup));
    return Statistics(open_bytes(bytes, GetParam())).tallies;
  };
  const auto right = Statistics(open_bytes(tape.substr(0, record.begin))).tallies;
  EXPECT_EQ(tallies_after([](Tally& of) { of.count = 0; }), right);
  EXPECT_EQ(tallies_after([](Tally& of) { of.last->value = INT64_MIN; }), right);
  EXPECT_EQ(tallies_after([](Tally& of) { of.highest = of.lowest - 1; }), right);
  EXPECT_EQ(tallies_after([](Tally& of) { of.covered_ms = kLongestTime; }), right);
  EXPECT_EQ(tallies_after([](Tally& of) { of.weighted_sum = 1e300; }), right);
  EXPECT_EQ(tallies_after([](Tally& of) { of.weighted_squares = -1; }), right);
  EXPECT_EQ(tallies_after([](Tally& of) { of.histogram.add(INT64_MAX, 0); }), right);
}

TEST_P(Damage, NonsenseWithARightChecksumSparesTheOtherRecords) {
  std::mt19937 random(1);
  for (const RawRecord& record : records) {
    // A changed header would change the meaning of every other record.
    for (int round = 0; round < 100 && record.type != RecordType::header; ++round) {
      std::string payload = record.payload;
      for (int i = 0; i <= round % 8; ++i) {
        payload[random() % payload.size()] = static_cast<char>(round % 2 == 0 ? random() : 0xFF);
      }
      const std::string bytes = with(record, payload);
      const Contents rest = read(bytes);
      ASSERT_EQ(rest.facts.header.id, truth.facts.header.id);
      ASSERT_GE(rest.series.at(kPower).size(), 80U);
      ASSERT_TRUE(record.type == RecordType::samples || rest.series == truth.series);
      ASSERT_FALSE(Statistics(open_bytes(bytes, GetParam())).tallies.empty());
    }
  }
}

TEST(Refusal, SaysWhatIsWrong) {
  EXPECT_THAT(refusal_of(""), HasSubstr("test.tape is empty"));
  EXPECT_THAT(refusal_of("timestamp, name\n"), HasSubstr("not a gputape tape"));
  EXPECT_THAT(refusal_of(std::string(512, '\0') + golden("complete")),
              HasSubstr("not a gputape tape"));
  std::string newer = golden("complete");
  newer[kTapeMagic.size()] = 2;
  EXPECT_THAT(refusal_of(newer), HasSubstr("format 2, and this gputape reads up to 1: upgrade"));
  EXPECT_THAT([] { TapeReader(GPUTAPE_SOURCE_DIR); },
              testing::ThrowsMessage<Error>(HasSubstr("regular file")));
  EXPECT_THAT([] { TapeReader(GPUTAPE_SOURCE_DIR "/absent.tape"); },
              testing::ThrowsMessage<Error>(HasSubstr("absent.tape")));
}

TEST(Refusal, OnlyATapeLooksLikeOne) {
  EXPECT_TRUE(is_tape_file(GPUTAPE_SOURCE_DIR "/tests/golden/cut-off.tape"));
  EXPECT_FALSE(is_tape_file(GPUTAPE_SOURCE_DIR "/tests/golden/README.md"));
  EXPECT_FALSE(is_tape_file(GPUTAPE_SOURCE_DIR "/tests/golden"));
}

TEST(CutOffTape, LastsUntilItsLastProcessListOrMark) {
  std::string bytes;
  TapeWriter writer(appending_to(bytes), {});
  writer.write(ProcessList{1500, 1, {}});
  EXPECT_EQ(open_bytes(bytes).facts().length_ms, 1500);
  writer.write(MarkBatch{1, {}, 0, {{2'000'000, client::MarkKind::step_end, 0, ""}}});
  EXPECT_EQ(open_bytes(bytes).facts().length_ms, 2000);
}

}  // namespace
}  // namespace gputape::tape
