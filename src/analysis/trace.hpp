#pragma once

#include "model/tally.hpp"

namespace gputape {

// A series reduced to equal buckets of time, for drawing. It keeps each bucket's extremes, so a
// spike of one sample survives.
class Trace {
 public:
  struct Bucket {
    double mean = 0;
    double lowest = 0;
    double highest = 0;
  };

  Trace() = default;
  Trace(Metric metric, TimeRange range, size_t buckets);

  size_t size() const { return cells_.size(); }
  Millis bucket_ms() const;

  // In the metric's unit; nothing in a gap.
  std::optional<Bucket> operator[](size_t bucket) const;

  // Says that the value held throughout `when`.
  void paint(TimeRange when, Stored value);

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

    void merge(const Cell& other);
  };

  size_t bucket_at(Millis time_ms) const;

  Metric metric_{};
  TimeRange range_;
  std::vector<Cell> cells_;
};

}  // namespace gputape
