#pragma once

#include "model/note.hpp"
#include "recorder/storage/recording.hpp"

namespace gputape::recorder {

// What the allocators of a job's processes hold on each GPU, added up.
class Allocators {
 public:
  explicit Allocators(Recording& recording) : recording_(recording) {}

  void take(const Note& note);
  void forget(std::uint32_t pid);

 private:
  struct Level {
    std::map<std::uint32_t, double> bytes;  // by PID
    Millis written_ms = 0;
    Millis interval_ms = 1000;
  };

  Recording& recording_;
  std::map<SeriesKey, Level> levels_;
};

}  // namespace gputape::recorder
