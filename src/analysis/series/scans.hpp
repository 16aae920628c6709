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

  // Series that exist only while their tape is read, so that thousands of tapes take little memory.
  // `take` gets those that `make` gave, filled in, on the caller's thread and in the tapes' order.
  using Passing = std::vector<std::pair<SeriesKey, Series>>;
  void want_in_passing(size_t tape, std::function<Passing()> make,
                       std::function<void(const Passing&)> take) {
    scans_[tape].passing.push_back({std::move(make), std::move(take), {}});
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
  struct PassingRequest {
    std::function<Passing()> make;
    std::function<void(const Passing&)> take;
    Passing series;
  };

  struct OfTape {
    explicit OfTape(TapeSet alone) : tape(std::move(alone)) {}

    void run();

    TapeSet tape;
    SeriesScan all{tape};
    std::vector<PassingRequest> passing;
    SeriesKey level;
    std::deque<Series> changes;
    std::map<SourceId, std::vector<ProcessList>> lists;
  };

  std::deque<OfTape> scans_;
};

}  // namespace gputape::analysis
