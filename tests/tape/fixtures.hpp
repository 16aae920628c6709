#pragma once

// Tapes in memory, and ways to take everything from one.

#include <sys/mman.h>

#include "base/error.hpp"
#include "tape/bytes.hpp"
#include "tape/reader.hpp"
#include "tape/writer.hpp"

namespace gputape::tape {

inline constexpr SeriesKey kPower{1, Metric::power_w};
inline constexpr Offset kThroughRollups = 0;
inline constexpr std::array<Offset, 2> kBothWays{TapeReader::kReadWholeBytes, kThroughRollups};

inline std::string golden(const std::string& name) {
  return os::read_file(GPUTAPE_SOURCE_DIR "/tests/golden/" + name + ".tape").value();
}

inline TapeReader open_bytes(std::string_view bytes,
                             Offset read_whole_bytes = TapeReader::kReadWholeBytes) {
  os::Fd file(::memfd_create("tape", MFD_CLOEXEC));
  if (const int error = os::write_all(file.get(), bytes))
    throw std::runtime_error(errno_text(error));
  return {std::move(file), "test.tape", read_whole_bytes};
}

inline TapeSink appending_to(std::string& bytes) {
  return [&bytes](std::string_view record, RecordType) {
    bytes += record;
    return true;
  };
}

inline bool damaged(const TapeFacts& facts) {
  return std::any_of(facts.events.begin(), facts.events.end(),
                     [](const Event& event) { return event.kind == "damaged"; });
}

struct Contents : TapeVisitor {
  explicit Contents(TapeReader reader) {
    reader.visit(*this);
    reader.for_each<ProcessList>([&](const ProcessList& list) { lists.push_back(list); });
    reader.for_each<MarkBatch>([&](const MarkBatch& batch) { batches.push_back(batch); });
    facts = reader.facts();
  }

  void take_column(const Column& column) final {
    for (size_t i = 0; i < column.size(); ++i) series[column.key].push_back(column[i]);
  }

  TapeFacts facts;
  std::map<SeriesKey, std::vector<Sample>> series;
  std::vector<ProcessList> lists;
  std::vector<MarkBatch> batches;
};

// Tallies a range, accepting each rollup that lies wholly inside or outside it.
class Statistics final : public TapeVisitor {
 public:
  explicit Statistics(TapeReader reader, TimeRange range = {}) : range_(range) {
    reader.visit(*this);
    for (const auto& [key, built] : builders_) tallies[key] = built.tally();
  }

  bool take_rollup(const Rollup& rollup) override {
    const TimeRange covered = rollup.time_range();
    ++rollups_offered;
    if (!range_.holds(covered) && !covered.within(range_).empty()) return false;
    for (const auto& [key, tally] : rollup.series) builder(key).add(tally);
    return true;
  }

  void take_column(const Column& column) override {
    ++columns_read;
    for (size_t i = 0; i < column.size(); ++i) builder(column.key).add(column[i]);
  }

  std::map<SeriesKey, Tally> tallies;
  size_t rollups_offered = 0;
  size_t columns_read = 0;

 private:
  TallyBuilder& builder(SeriesKey key) {
    return builders_.try_emplace(key, info(key.metric).kind, range_).first->second;
  }

  TimeRange range_;
  std::map<SeriesKey, TallyBuilder> builders_;
};

struct RawRecord {
  RecordType type{};
  std::string payload;
  Offset begin = 0;
  Offset end = 0;
};

// The records of a tape with no damage.
inline std::vector<RawRecord> records_of(std::string_view bytes) {
  constexpr size_t kTypeAt = 4;
  constexpr size_t kPayloadAt = 9;
  std::vector<RawRecord> records;
  for (Offset at = kPreambleBytes; at < bytes.size(); at = records.back().end) {
    const size_t length = ByteReader(bytes.substr(at + kTypeAt + 1)).u32();
    records.push_back({static_cast<RecordType>(bytes[at + kTypeAt]),
                       std::string(bytes.substr(at + kPayloadAt, length)), at,
                       at + kPayloadAt + length + 4});
  }
  return records;
}

}  // namespace gputape::tape
