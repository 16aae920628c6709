#pragma once

#include "model/tally.hpp"

namespace gputape::inline model {

class Durations {
 public:
  Durations() = default;
  // The histogram weighs each length by how often it came.
  Durations(std::int64_t least_us, double sum_us, Histogram histogram);

  void add(std::int64_t length_us);
  void add(const Durations& other);

  std::int64_t count() const { return count_; }
  std::int64_t least_us() const { return least_us_; }
  double sum_us() const { return sum_us_; }
  const Histogram& histogram() const { return histogram_; }

  // In ms. These need a count above 0.
  double mean() const { return sum_us_ / static_cast<double>(count_) / 1000; }
  double min() const { return static_cast<double>(least_us_) / 1000; }
  double max() const { return percentile(1); }
  double percentile(double share) const {
    return static_cast<double>(histogram_.percentile(share).value_or(0)) / 1000;
  }

 private:
  std::int64_t count_ = 0;
  double sum_us_ = 0;
  std::int64_t least_us_ = 0;
  Histogram histogram_;
};

}  // namespace gputape::inline model
