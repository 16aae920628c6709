#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <climits>
#include <cmath>

#include "fixtures.hpp"

namespace gputape::tape {
namespace {

std::vector<std::int64_t> repacked(const std::vector<std::int64_t>& values) {
  ByteWriter out;
  out.packed(values);
  // With enough behind them, the fields are read a word at a time.
  std::vector<std::int64_t> near_end(values.size());
  ByteReader(out.bytes).packed(near_end);
  out.varint(UINT64_MAX);
  ByteReader in(out.bytes);
  std::vector<std::int64_t> decoded(values.size());
  in.packed(decoded);
  EXPECT_EQ(in.varint(), UINT64_MAX);
  EXPECT_EQ(near_end, decoded);
  ByteReader skipping(out.bytes);
  skipping.skip_packed(values.size());
  EXPECT_EQ(skipping.varint(), UINT64_MAX);
  return decoded;
}

TEST(Bytes, MatchTheSpecification) {
  ByteWriter out;
  out.packed(std::vector<std::int64_t>{100, 200, 301, 400});
  EXPECT_EQ(out.bytes, "\xC8\x01\xC6\x01\x02\x09");
  EXPECT_EQ(crc32("123456789"), 0xCBF43926);
}

TEST(Bytes, AVarintHoldsNoMoreThan64Bits) {
  const std::string low_bits(9, '\xFF');
  EXPECT_EQ(ByteReader(low_bits + '\x01').varint(), UINT64_MAX);
  EXPECT_THROW(ByteReader(low_bits + '\x02').varint(), MalformedRecord);
  EXPECT_THROW(ByteReader(low_bits).varint(), MalformedRecord);
}

TEST(Bytes, PackExtremesAtEveryWidth) {
  for (int shift = 0; shift < 64; ++shift) {
    const std::int64_t high = INT64_MAX >> shift;
    const std::int64_t low = INT64_MIN >> shift;
    for (const auto& values : std::vector<std::vector<std::int64_t>>{
             {low}, {low, high}, {0, high, high}, {0, low, high, 0, high, low, -1, 1, low}}) {
      EXPECT_EQ(repacked(values), values);
    }
  }
}

RC_GTEST_PROP(Bytes, PackAnyValues, (const std::vector<std::int64_t>& values)) {
  RC_PRE(!values.empty());
  RC_ASSERT(repacked(values) == values);
}

RC_GTEST_PROP(Samples, ComeBackExactly, (const std::vector<std::int64_t>& values)) {
  std::string bytes;
  TapeWriter writer(appending_to(bytes), {}, {2, 2});
  std::map<SeriesKey, std::vector<Sample>> written;
  Millis time_ms = 0;
  for (const std::int64_t bits : values) {
    const Stored value = bits / (INT64_MAX / kReadingLimit + 1);
    time_ms += *rc::gen::element(Millis{0}, Millis{100}, Millis{1} << 38);
    const SeriesKey key{*rc::gen::element(kHost, 1U, 9U),
                        *rc::gen::element(Metric::power_w, Metric::fan_pct, Metric::energy_j)};
    writer.add(key,
               written[key].emplace_back(Sample{time_ms, value, *rc::gen::element(100, 100, 0)}));
  }
  writer.flush();
  for (const Offset way : kBothWays) {
    const Contents read(open_bytes(bytes, way));
    RC_ASSERT(read.series == written);
    RC_ASSERT(!damaged(read.facts));
  }
}

TEST(Samples, AnOverlongColumnIsSplit) {
  constexpr Millis kCount = kLongestColumn + 5;
  std::string bytes;
  TapeWriter writer(appending_to(bytes), {});
  for (Millis i = 0; i < kCount; ++i) writer.add({kLastSource, Metric::power_w}, {i, 7, 1});
  writer.flush();
  EXPECT_EQ(Statistics(open_bytes(bytes)).tallies.at({kLastSource, Metric::power_w}).count, kCount);
}

TEST(Samples, AnImpossibleOneCostsOnlyItself) {
  std::string bytes;
  TapeWriter writer(appending_to(bytes), {}, {1, 2});
  writer.add(kPower, {-1, 1, 100});
  writer.add(kPower, {100, 2, 100});
  writer.add(kPower, {99, 3, 100});
  writer.add(kPower, {kLongestTime + 1, 4, 100});
  writer.add(kPower, {150, 5, -1});
  writer.add(kPower, {150, kReadingLimit, 100});
  const std::array<std::int64_t, 2> late_and_low{150, -kReadingLimit - 1};
  writer.add(Column{kPower, 100, {&late_and_low[0], 1}, {&late_and_low[1], 1}});
  writer.add({kLastSource + 1, Metric::power_w}, {150, 6, 100});
  writer.flush();
  writer.add(kPower, {50, 7, 100});
  writer.add(kPower, {200, 8, 100});
  writer.flush();
  const Contents read(open_bytes(bytes));
  EXPECT_EQ(read.series.at(kPower), (std::vector<Sample>{{100, 2, 100}, {200, 8, 100}}));
  EXPECT_FALSE(damaged(read.facts));
}

TEST(Bulk, ExtremesComeBack) {
  const ProcessList list{
      kLongestTime,
      kLastSource,
      {{UINT32_MAX, INT64_MAX, true, "é"}, {0, 0, false, ""}, {1, {}, false, "b"}}};
  EXPECT_EQ(decode_processes(encode(list)), list);
  const MarkBatch batch{UINT32_MAX,
                        INT_MAX,
                        UINT64_MAX,
                        {{kLongestTime * 1000, client::MarkKind::span_begin, UINT64_MAX, "z"},
                         {0, client::MarkKind::span_begin, 1, "a"},
                         {5, client::MarkKind::span_begin, 2, "z"}}};
  EXPECT_EQ(decode_marks(encode(batch)), batch);
}

TEST(Bulk, AnOddMarkDoesNotLoseItsBatch) {
  const MarkBatch odd{
      1,
      -2,
      0,
      {{-5, client::MarkKind::span_begin, 1, "\xFF"}, {9, client::MarkKind::span_end, 1, ""}}};
  const MarkBatch mended{1, {}, 0, {{0, client::MarkKind::span_begin, 1, "\uFFFD"}, odd.marks[1]}};
  EXPECT_EQ(decode_marks(encode(odd)), mended);
}

TEST(Facts, AnOddValueDoesNotLoseItsRecord) {
  Job job;
  job.command = {"caf\xE9"};
  job.cpu_s = std::nan("");
  const Job read = decode_job(encode(job));
  EXPECT_EQ(read.command, std::vector<std::string>{"caf\uFFFD"});
  EXPECT_EQ(read.cpu_s, std::nullopt);
  EXPECT_EQ(decode_event(encode(Event{-3, "warning", kHost, "early"})).time_ms, 0);
  EXPECT_EQ(decode_header(encode(new_header("import", "", -5))).first.started_unix_ms, -5);
}

TEST(Facts, KeepADriverForEachVendor) {
  std::string bytes;
  TapeWriter writer(appending_to(bytes), new_header("recorder", "node1", 0));
  writer.write(Driver{"6.8", "", true, "amd", "sysfs"});
  writer.write(Driver{"590.48", "", false, kNvidia, "nvml"});
  DeviceInfo card;
  card.source = 1;
  card.vendor = "amd";
  writer.write(card);
  const TapeFacts facts = open_bytes(bytes).facts();
  EXPECT_EQ(facts.drivers.at("amd").api, "sysfs");
  EXPECT_EQ(facts.drivers.at(kNvidia).version, "590.48");
  EXPECT_EQ(facts.devices.at(1).vendor, "amd");
  EXPECT_TRUE(facts.is_simulated());
  EXPECT_FALSE(facts.header.is_imported());
}

TEST(Facts, AreWrittenAsOnTheGoldenTape) {
  for (const RawRecord& record : records_of(golden("complete"))) {
    const std::string& json = record.payload;
    std::string again = json;
    if (record.type == RecordType::driver) again = encode(decode_driver(json));
    if (record.type == RecordType::device) again = encode(decode_device(json));
    if (record.type == RecordType::job) again = encode(decode_job(json));
    if (record.type == RecordType::event) again = encode(decode_event(json));
    if (record.type == RecordType::ending) again = encode(decode_ending(json));
    EXPECT_EQ(again, json);
  }
}

}  // namespace

}  // namespace gputape::tape
