#pragma once

#include "tape/writer.hpp"

namespace gputape {

// A tape that can be ended and go on as a new one, a segment. Each segment reads by itself, and
// together they cover all the time. Times count from the start of the first. Not thread-safe.
class RollingTape {
 public:
  RollingTape(TapeSink sink, std::optional<Millis> segment_ms);

  void write(const Driver& driver);
  void write(const Device& device);
  void write(Event event);
  void write(const ProcessList& list);
  // A job's tape has one segment.
  void write(const Job& job) { writer_.write(job); }
  void write(const MarkBatch& batch) { writer_.write(batch); }

  void add(SeriesKey key, Sample sample);
  void flush() { writer_.flush(); }
  void finish(Ending ending);

  // To be called between two ticks. It may begin a new segment.
  void end_tick(Millis now_ms);

 private:
  void roll(Millis now_ms);

  TapeSink sink_;
  std::optional<Millis> segment_ms_;
  Header header_;
  TapeWriter writer_;
  Millis origin_ms_ = 0;  // of the current segment
  Millis rolled_ms_ = 0;
  bool has_read_energy_ = false;  // in this tick

  // What the next segment begins with.
  std::optional<Driver> driver_;
  std::map<SourceId, Device> devices_;
  std::map<SourceId, ProcessList> lists_;
  std::map<SeriesKey, Sample> latest_;
};

}  // namespace gputape
