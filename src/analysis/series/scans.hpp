#pragma once

#include "analysis/series/series.hpp"

namespace gputape::analysis {

// Gathers series from many tapes side by side. What is asked for is filled in by run().
class Scans {
 public:
  explicit Scans(TapeSet& tapes);

  Series& want(size_t tape, SeriesKey key, const Scope& scope, Buckets curve = {}) {
    return scans_[tape].all.want(0, key, scope, std::move(curve));
  }

  // Every change of one level of the tape, the same in each call. It has a pass of its own, so that
  // the other series can come from rollups.
  Series& want_changes(size_t tape, SeriesKey key, const Scope& scope);

  // The lists of a GPU's processes that differ in who is on them.
  const std::vector<ProcessList>& want_lists(size_t tape, SourceId source) {
    return scans_[tape].lists[source];
  }

  void run();

 private:
  struct OfTape {
    explicit OfTape(TapeSet alone) : tape(std::move(alone)) {}

    TapeSet tape;
    SeriesScan all{tape};
    SeriesKey level;
    std::deque<Series> changes;
    std::map<SourceId, std::vector<ProcessList>> lists;
  };

  std::deque<OfTape> scans_;
};

}  // namespace gputape::analysis
