#pragma once

#include "model/tally.hpp"

namespace gputape {

// Readings reduced to buckets that begin at multiples of a step. Unlike a Trace, it can slide, and
// a chart that is drawn again a moment later has the same buckets.
class Curve {
 public:
  struct Bucket {
    Stored lowest = 0;
    Stored highest = 0;
    double weighted_sum = 0;
    double weight = 0;  // 0 in a gap

    bool empty() const { return weight == 0; }
    double mean() const { return weighted_sum / weight; }
    void merge(const Bucket& other) {
      if (other.empty()) return;
      lowest = empty() ? other.lowest : std::min(lowest, other.lowest);
      highest = empty() ? other.highest : std::max(highest, other.highest);
      weighted_sum += other.weighted_sum;
      weight += other.weight;
    }
  };

  // Times are not negative.
  Curve(TimeRange range, Millis step_ms);

  Millis begins_ms() const { return begins_ms_; }
  Millis step_ms() const { return step_ms_; }
  const std::vector<Bucket>& buckets() const { return buckets_; }
  bool empty() const;

  // All buckets whose middle is in that time, as one.
  Bucket over(TimeRange when) const;

  // Says that the value held from `from_ms` until just before `to_ms`, or at that instant.
  void paint(Millis from_ms, Millis to_ms, Stored value);

  // The bucket that has all of that time, if one has.
  Bucket* bucket_around(TimeRange when);

  // A stretch that is no longer than a bucket.
  void paint(Millis middle_ms, const Tally& stretch);

  // Forgets what is before the range, and makes room up to its end.
  void slide_to(TimeRange range);

 private:
  Millis step_ms_;
  Millis begins_ms_;
  std::vector<Bucket> buckets_;
};

// A round step that divides a length into no more than so many buckets.
Millis round_step_ms(Millis length_ms, size_t buckets);

}  // namespace gputape
