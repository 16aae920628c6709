#pragma once

#include "analysis/series.hpp"

namespace gputape {

// One tape's part of a sum. Its series must have kept its changes.
struct LevelPart {
  size_t tape = 0;
  const Series* series = nullptr;
  std::vector<size_t> included_by;  // the tapes whose parts, while they last, have it in them
};

// Gathers the changes of one level on each tape. Unlike SeriesScan, it passes over the stretches in
// which that stands still.
class LevelScan {
 public:
  explicit LevelScan(TapeSet& tapes) : tapes_(tapes) {}

  // The result is filled in by run(). A tape's key must be the same in each call.
  Series& want(size_t tape, SeriesKey key, const Scope& scope);

  void run();

 private:
  TapeSet& tapes_;
  std::map<size_t, std::pair<SeriesKey, std::deque<Series>>> wanted_;  // by tape
};

// Feeds `sum` the simultaneous sum of levels, each of which counts from its first change to its
// last.
void sum_levels(const std::vector<LevelPart>& parts, Series& sum);

}  // namespace gputape
