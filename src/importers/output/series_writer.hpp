#pragma once

#include "importers/rows/row.hpp"
#include "tape/writer.hpp"

namespace gputape::importers {

// Passes readings on to a tape, each with the interval that its series seems to have been read
// at. A gap and a slower pace differ only in what follows, so readings are held for one block.
class SeriesWriter {
 public:
  explicit SeriesWriter(tape::TapeWriter& tape) : tape_(tape) {}

  // A reading with a problem is not written, but shows how often the series was meant to be read.
  void add(SourceId source, Millis time_ms, std::span<const Reading> readings);

  // Writes, as a block, what was added before the previous call.
  void advance() { write(Extent::earlier); }

  // Writes all but readings whose pace is still in doubt.
  void catch_up() { write(Extent::clear); }

  void finish() { write(Extent::all); }

  void add_notes(Notes& notes) const;

 private:
  enum class Extent : std::uint8_t { earlier, clear, all };

  struct Gaps {
    size_t count = 0;
    Millis total_ms = 0;
    Millis first_ms = 0;
  };

  struct Series {
    std::vector<Millis> times_ms;
    std::vector<Stored> values;
    size_t earlier = 0;
    std::optional<Millis> written_ms;
    Millis interval_ms = 0;  // 0 until there are two readings
    Millis written_interval_ms = 0;
    size_t written = 0;
    Gaps gaps;

    bool fits(Millis step_ms) const {
      return 2 * step_ms >= interval_ms && step_ms <= 2 * interval_ms;
    }
    bool follow_pace(size_t next, bool may_guess);
    Millis interval_over_stalls(size_t count) const;
    void count_gap(const Sample& next);
  };

  void write(Extent extent);
  void write_series(SeriesKey key, Series& series, Extent extent);

  tape::TapeWriter& tape_;
  std::vector<PerMetric<Series>> series_;  // by source
};

}  // namespace gputape::importers
