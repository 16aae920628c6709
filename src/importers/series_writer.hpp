#pragma once

#include "tape/writer.hpp"

namespace gputape {

// Passes readings on to a tape, each with the interval that its series seems to have been read
// at. A gap and a slower pace differ only in what follows, so readings are held for one block.
class SeriesWriter {
 public:
  explicit SeriesWriter(TapeWriter& tape) : tape_(tape) {}

  void add(SeriesKey key, Millis time_ms, Stored value);

  // Writes, as a block, what was added before the previous call.
  void advance();

 private:
  struct Series {
    std::vector<Sample> held;
    size_t due = 0;
    std::optional<Millis> written_ms;
    Millis interval_ms = 0;  // 0 until there are two readings

    void follow_pace(size_t next);
  };

  TapeWriter& tape_;
  std::vector<PerMetric<Series>> series_;  // by source
};

}  // namespace gputape
