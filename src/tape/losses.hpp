#pragma once

#include "model/samples.hpp"

namespace gputape::tape {

// What a writer could not put on its tape, and has yet to say there.
struct Losses {
  std::int64_t refused_readings = 0;  // with process lists that later ones replaced
  std::int64_t unsound_readings = 0;
  Millis since_ms = 0;                       // of the first of those
  std::map<std::uint32_t, MarkBatch> marks;  // by PID, with only the count of the dropped
  std::map<SourceId, ProcessList> lists;     // the newest of each GPU, which still holds

  void count_readings(std::int64_t Losses::* cause, std::int64_t count, Millis time_ms);
  void count_marks(const MarkBatch& refused);

  // They tell of the readings, whose counts begin anew.
  std::vector<Event> take_events();
};

}  // namespace gputape::tape
