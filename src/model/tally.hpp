#pragma once

#include <vector>

#include "model/samples.hpp"

namespace gputape::inline model {

// Time spent at each level, in fixed bins: exact below 128, and 1 part in 64 wide at most above.
class Histogram {
 public:
  struct Bin {
    Stored top = 0;  // the largest reading that fell in it
    Millis weight_ms = 0;

    bool operator==(const Bin&) const = default;
  };

  void add(Stored value, Millis weight_ms);
  // Ascending bins, of which those without weight are passed over.
  void add(std::span<const Bin> more);
  void reserve(size_t bins) { bins_.reserve(bins); }

  // The top of the first bin at or below which `share` of the time was spent.
  std::optional<Stored> percentile(double share) const;

  const std::vector<Bin>& bins() const { return bins_; }
  bool operator==(const Histogram&) const = default;

 private:
  std::vector<Bin> bins_;  // ascending
};

// The time-weighted statistics of a stretch of one series. Tallies of consecutive stretches join
// into exactly the tally of the whole, which is what lets rollups stand in for samples.
struct Tally {
  std::int64_t count = 0;  // readings taken within the stretch
  std::optional<Sample> first;
  std::optional<Sample> last;
  Stored lowest = 0;
  Stored highest = 0;  // of a mask: every bit that was set
  Millis covered_ms = 0;
  double plain_sum = 0;
  double weighted_sum = 0;  // value times ms; of a counter: its increase
  double weighted_squares = 0;
  Histogram histogram;

  bool empty() const { return !first; }

  // Adds readings that are independent of these: another GPU's, or another tape's.
  void pool(MetricKind kind, const Tally& other);

  bool operator==(const Tally&) const = default;
};

// Builds a Tally from readings in time order, counting only what falls within `range`.
class TallyBuilder {
 public:
  explicit TallyBuilder(MetricKind kind, TimeRange range = {}) : kind_(kind), range_(range) {}

  void add(const Sample& sample);
  void add(const Column& column);

  // Continues with a stretch that lies wholly inside the range or wholly outside it.
  void add(const Tally& stretch);

  // Lets the last reading of a level count until then, as if it had been read again.
  void hold_until(Millis time_ms) {
    if (previous_) bridge_to({time_ms, previous_->value, previous_->interval_ms});
  }

  const Tally& tally() const { return tally_; }

 private:
  bool add_rest_at_once(const Column& column);
  void bridge_to(const Sample& next);
  void note(const Sample& sample);

  MetricKind kind_;
  TimeRange range_;
  std::optional<Sample> previous_;
  Tally tally_;
};

}  // namespace gputape::inline model
