#pragma once

// Reading series off a set of tapes. All times are the set's.

#include <deque>

#include "analysis/tape_set.hpp"
#include "analysis/trace.hpp"

namespace gputape {

// What is gathered about one series within a range.
class Series {
 public:
  Series(Metric metric, TimeRange range, Trace trace = {});

  void add(const Sample& sample);

  // Whether the tally of this stretch would do as well as its readings.
  bool can_take(TimeRange stretch) const;
  void add(const Tally& stretch);

  // Makes it keep every change of level, for summing with others. No tally will do then.
  void keep_changes() { keeps_changes_ = true; }
  const std::vector<Sample>& changes() const { return changes_; }

  const Tally& tally() const { return builder_.tally(); }
  const Trace& trace() const { return trace_; }
  Millis longest_interval_ms() const { return longest_interval_ms_; }

 private:
  void paint_up_to(const Sample& next);

  MetricKind kind_;
  TimeRange range_;
  TallyBuilder builder_;
  Trace trace_;
  std::optional<Sample> previous_;
  Millis longest_interval_ms_ = 0;
  bool keeps_changes_ = false;
  std::vector<Sample> changes_;
};

// Gathers any number of series in one pass over each tape.
class SeriesScan {
 public:
  explicit SeriesScan(TapeSet& tapes) : tapes_(tapes), wanted_(tapes.size()) {}

  // The result is filled in by run().
  Series& want(size_t tape, SeriesKey key, TimeRange range, Trace trace = {});

  void run();

 private:
  TapeSet& tapes_;
  std::deque<Series> series_;
  std::vector<std::multimap<SeriesKey, Series*>> wanted_;  // by tape
};

// Feeds `sum` the simultaneous sum of levels, each of which counts from its first change to its
// last. The parts must have kept their changes.
void sum_levels(const std::vector<const Series*>& parts, Series& sum);

}  // namespace gputape
