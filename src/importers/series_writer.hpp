#pragma once

#include "tape/writer.hpp"

namespace gputape {

// Passes readings on to a tape, each with the interval that its series seems to have been read
// at. A gap and a slower pace differ only in what follows, so readings are held for one block.
class SeriesWriter {
 public:
  explicit SeriesWriter(TapeWriter& tape) : tape_(tape) {}

  // A reading with no value is not written, but shows how often the series was meant to be read.
  void add(SeriesKey key, Millis time_ms, std::optional<Stored> value);

  // Writes, as a block, what was added before the previous call.
  void advance();

 private:
  struct Held {
    Millis time_ms = 0;
    std::optional<Stored> value;
  };

  struct Series {
    std::vector<Held> held;
    size_t due = 0;
    std::optional<Millis> written_ms;
    Millis interval_ms = 0;  // 0 until there are two readings

    void follow_pace(size_t next);
  };

  TapeWriter& tape_;
  std::vector<PerMetric<Series>> series_;  // by source
};

}  // namespace gputape
