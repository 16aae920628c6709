#pragma once

#include "analysis/tapes/tape_set.hpp"

namespace gputape::analysis {

// How the counts of running jobs stand, by tapes that may grow.
class WorkRates {
 public:
  struct Count {
    double total = 0;
    std::optional<double> per_s;  // these two in the last minute
    std::optional<double> energy_j_each;
  };

  struct OfJob {
    std::string host;
    std::optional<int> rank;
    Millis seen_ms = 0;  // the Unix time up to which its tape goes
    std::map<std::string, Count> counts;
    std::optional<double> requests;  // in flight
  };

  void read(TapeSet& tapes);

  // By the tape's id.
  const std::map<std::string, OfJob>& jobs() const { return jobs_; }

 private:
  std::map<std::string, OfJob> jobs_;
};

}  // namespace gputape::analysis
