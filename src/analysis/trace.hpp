#pragma once

#include "model/tally.hpp"

namespace gputape {

// A series reduced to equal buckets of time. It keeps each bucket's extremes, so a spike of one
// sample survives.
class Trace {
 public:
  struct Bucket {
    double mean = 0;
    double lowest = 0;
    double highest = 0;
    double covered_ms = 0;
  };

  Trace() = default;
  Trace(Metric metric, TimeRange range, size_t buckets);

  size_t size() const { return cells_.size(); }
  Millis bucket_ms() const;

  // The longest at which the series was meant to be read.
  Millis interval_ms() const { return interval_ms_; }
  void note_interval(Millis interval_ms) { interval_ms_ = std::max(interval_ms_, interval_ms); }

  // In the metric's unit; nothing in a gap.
  std::optional<Bucket> operator[](size_t bucket) const;

  // The same for any time. A bucket that is partly in it counts in part, but for its extremes.
  std::optional<Bucket> over(TimeRange when) const;

  TimeRange range_of(size_t bucket) const;

  // Says that the value held throughout `when`.
  void paint(TimeRange when, Stored value) {
    paint(when, static_cast<double>(value), value, value);
  }
  void paint(TimeRange when, double mean, Stored lowest, Stored highest);

  // Paints the time between a column's readings, gaps aside, as a window or a level holds.
  void paint_between(const Column& column);

  // Empties the buckets whose middle is in that time.
  void erase(TimeRange when);

  // Lowers a bucket's mean to that share of it.
  void scale(size_t bucket, double share) { cells_[bucket].weighted_sum *= share; }

  // A stretch that is no longer than a bucket.
  void paint(const Tally& stretch);

  // Fills in what another trace of the same shape has.
  void merge(const Trace& other);

 private:
  struct Cell {
    double weighted_sum = 0;
    double weight = 0;
    Stored lowest = 0;
    Stored highest = 0;

    void merge(const Cell& other) {
      if (other.weight == 0) return;
      lowest = weight == 0 ? other.lowest : std::min(lowest, other.lowest);
      highest = weight == 0 ? other.highest : std::max(highest, other.highest);
      weighted_sum += other.weighted_sum;
      weight += other.weight;
    }
  };

  size_t bucket_at(Millis time_ms) const;
  void find_inner(Millis time_ms);
  std::optional<Bucket> bucket_of(const Cell& cell) const;

  // If so, that is `inner_bucket_`. Its edges are left to the slower way, as they are rounded.
  bool is_within_a_bucket(TimeRange when) {
    if (!inner_.holds(when.from_ms)) find_inner(when.from_ms);
    return inner_.holds(when);
  }

  // Calls `take` with each bucket that `when` touches, the ms that they share, and its width.
  template <class Take>
  void for_each_in(TimeRange when, Take take) const;

  Metric metric_{};
  TimeRange range_;
  Millis interval_ms_ = 0;
  std::vector<Cell> cells_;
  // The bucket that was last painted, and a time that is surely within it.
  size_t inner_bucket_ = 0;
  TimeRange inner_{0, -1};
};

}  // namespace gputape
