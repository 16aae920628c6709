#pragma once

#include "analysis/tapes/tape_set.hpp"

namespace gputape::analysis {

struct RunningJob {
  std::string host;
  std::optional<int> rank;
  std::string hang;       // the message of a warning that stands; else empty
  std::string leak = {};  // likewise
};

// Which jobs ran at a time, and which of them hung, by tapes that may grow.
class RunningJobs {
 public:
  void read(const TapeSet& tapes);

  // At a Unix time. A job whose tape has fallen silent is not known to run.
  std::vector<RunningJob> at(Millis time_ms) const;

 private:
  struct Seen {
    RunningJob job;
    TimeRange running;
    std::vector<Event> events;  // in Unix time
  };

  std::map<std::string, Seen> by_tape_;
};

}  // namespace gputape::analysis
