#pragma once

#include "model/tally.hpp"

namespace gputape::analysis {

// A series reduced to equal buckets of time. It keeps each bucket's extremes, so a spike of one
// sample survives.
class Buckets {
 public:
  // In the metric's unit.
  struct Bucket {
    double mean = 0;
    double lowest = 0;
    double highest = 0;
    double covered_ms = 0;
  };

  // As readings are stored.
  struct Cell {
    double weighted_sum = 0;
    double weight = 0;  // 0 in a gap
    Stored lowest = 0;
    Stored highest = 0;

    bool empty() const { return weight == 0; }
    double mean() const { return weighted_sum / weight; }

    void merge(const Cell& other) {
      if (other.weight == 0) return;
      lowest = weight == 0 ? other.lowest : std::min(lowest, other.lowest);
      highest = weight == 0 ? other.highest : std::max(highest, other.highest);
      weighted_sum += other.weighted_sum;
      weight += other.weight;
    }
  };

  Buckets() = default;
  Buckets(Metric metric, TimeRange range, size_t buckets);

  // Buckets that begin at multiples of a step, so that a chart that is drawn again a moment later
  // has the same ones. They have no metric, and so only cells. Times are not negative.
  static Buckets aligned(TimeRange range, Millis step_ms);

  // Of aligned buckets: forgets what is before the range, and makes room up to its end.
  void slide_to(TimeRange range);

  bool has_values() const;
  Millis begins_ms() const { return range_.from_ms; }
  size_t size() const { return size_; }
  Millis bucket_ms() const;

  // The longest at which the series was meant to be read.
  Millis interval_ms() const { return interval_ms_; }
  void note_interval(Millis interval_ms) { interval_ms_ = std::max(interval_ms_, interval_ms); }

  // Nothing in a gap.
  std::optional<Bucket> operator[](size_t bucket) const;

  // The same for any time. A bucket that is partly in it counts in part, but for its extremes.
  std::optional<Bucket> over(TimeRange when) const;

  TimeRange range_of(size_t bucket) const;

  // Unless they are aligned, there are none until something is added.
  const std::vector<Cell>& cells() const { return cells_; }
  // Of aligned buckets: those whose middle is in that time, as one.
  Cell merged(TimeRange when) const;
  // Of aligned buckets: the one that has all of that time, if one has.
  Cell* cell_around(TimeRange when);

  // Says that the value held until just before the end of `when`, or at that instant.
  void add(TimeRange when, Stored value) { add(when, static_cast<double>(value), value, value); }
  void add(TimeRange when, double mean, Stored lowest, Stored highest);

  // Adds the time between a column's readings, gaps aside, as a window or a level holds.
  void add_between(const Column& column);

  // Empties the buckets whose middle is in that time.
  void erase(TimeRange when);

  // Lowers the mean of a bucket that has one to that share of it.
  void scale(size_t bucket, double share) { cells_[bucket].weighted_sum *= share; }

  // A stretch that is no longer than a bucket.
  void add(Millis middle_ms, const Tally& stretch);

  // Fills in what another curve of the same shape has.
  void merge(const Buckets& other);

 private:
  // Most curves of a timeline stay empty, and so take neither memory nor time.
  void make_cells() {
    if (cells_.empty()) cells_.resize(size_);
  }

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
  Millis step_ms_ = 0;  // only if they are aligned
  Millis interval_ms_ = 0;
  size_t size_ = 0;
  std::vector<Cell> cells_;
  // The bucket that was last added to, and a time that is surely within it.
  size_t inner_bucket_ = 0;
  TimeRange inner_{0, -1};
};

// A round step that divides a length into no more than so many buckets.
Millis round_step_ms(Millis length_ms, size_t buckets);

}  // namespace gputape::analysis
