#pragma once

#include <functional>
#include <map>

#include "model/tally.hpp"
#include "tape/record_types.hpp"

namespace gputape::tape {

// Stands in for the records in bytes [begin, end) of a tape, and is itself written at `end`.
struct Rollup {
  std::uint64_t level = 0;  // 0 covers plain records; n + 1 covers rollups of level n
  Offset begin = 0;
  Offset end = 0;
  Offset previous = 0;    // the rollup that ends at `begin`, or 0
  Offset last_child = 0;  // the rollup that ends at `end`, or 0 at level 0
  std::vector<Offset> facts;
  std::map<RecordType, std::uint64_t> bulk_counts;
  std::map<SeriesKey, Tally> series;
  TimeRange marked = TimeRange::none();  // from its first mark to its last
  std::string process_tallies;           // encoded; a TapeReader gives them only on request
  std::string stacks;                    // likewise
  std::optional<Usage> usage;

  // From its first reading or mark to its last; empty if it has none.
  TimeRange time_range() const;
};

std::string encode(const Rollup& rollup);

// Throws MalformedRecord, also if the rollup does not belong at the record's offset. Histograms
// are most of the work, so those that `wants_histogram` refuses are left empty.
using SeriesFilter = std::function<bool(SeriesKey)>;
Rollup decode_rollup(const Record& record, const MetricNumbers& numbers,
                     const SeriesFilter& wants_histogram = {});

}  // namespace gputape::tape
