#pragma once

// Reading series off a set of tapes. All times are the set's.

#include <deque>

#include "analysis/series/buckets.hpp"
#include "analysis/series/counted_power.hpp"
#include "analysis/tapes/scope.hpp"
#include "analysis/tapes/tape_set.hpp"

namespace gputape::analysis {

// Moves a tape's columns to the set's time line.
class ColumnShifter {
 public:
  explicit ColumnShifter(Millis offset_ms) : offset_ms_(offset_ms) {}

  // Valid until the next call.
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): no caller passes a temporary.
  const Column& shifted(const Column& column) { return offset_ms_ == 0 ? column : copied(column); }

 private:
  const Column& copied(const Column& column);

  Millis offset_ms_;
  std::vector<Millis> times_ms_;
  Column copy_;
};

// What is gathered about one series within a scope.
class Series {
 public:
  Series(Metric metric, const Scope& scope, Buckets curve = {});

  void add(const Sample& sample);
  void add(const Column& column);

  // Whether the tally of this stretch would do as well as its readings.
  bool can_take(TimeRange stretch) const;
  void add(const Tally& stretch);

  // For a tape that stops short: a level holds to there, or until its next reading was due.
  void cut_off_at(Millis end_ms);

  // Makes it keep every change of level, for summing with others. No tally will do then.
  void keep_changes() { keeps_changes_ = true; }
  const std::vector<Sample>& changes() const { return changes_; }

  Tally tally() const;
  const Buckets& curve() const { return curve_; }
  Millis longest_interval_ms() const { return longest_interval_ms_; }
  // Of the energy counter, in and around the scope's range.
  const CounterFaults& faults() const { return faults_; }
  // Whether it was also read outside the scope.
  bool is_cut() const { return is_cut_; }

 private:
  template <class Give>
  void feed(const Sample& last, Give give);
  void fill_up_to(const Sample& next);
  void note_faults(const Sample& earlier, const Sample& later);

  MetricKind kind_;
  bool is_energy_;
  CounterFaults faults_;
  Scope scope_;
  size_t period_ = 0;                    // the first that is not over
  std::optional<TallyBuilder> builder_;  // of that period
  Tally earlier_;                        // of those before it
  Buckets curve_;
  std::optional<Sample> previous_;
  Millis longest_interval_ms_ = 0;
  bool is_cut_ = false;
  bool keeps_changes_ = false;
  std::vector<Sample> changes_;
};

// Gathers any number of series in one pass over each tape.
class SeriesScan {
 public:
  explicit SeriesScan(TapeSet& tapes) : tapes_(tapes), wanted_(tapes.size()) {}

  // The result is filled in by run().
  Series& want(size_t tape, SeriesKey key, const Scope& scope, Buckets curve = {});

  // The same into a series of the caller's.
  void fill(size_t tape, SeriesKey key, Series& series) { wanted_[tape].emplace(key, &series); }

  void run();

 private:
  TapeSet& tapes_;
  std::deque<Series> series_;
  std::vector<std::multimap<SeriesKey, Series*>> wanted_;  // by tape
};

}  // namespace gputape::analysis
