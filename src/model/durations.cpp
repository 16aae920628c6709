#include "model/durations.hpp"

namespace gputape::inline model {

Durations::Durations(std::int64_t least_us, double sum_us, Histogram histogram)
    : sum_us_(sum_us), least_us_(least_us), histogram_(std::move(histogram)) {
  for (const Histogram::Bin& bin : histogram_.bins()) count_ += bin.weight_ms;
}

void Durations::add(std::int64_t length_us) {
  least_us_ = count_++ == 0 ? length_us : std::min(least_us_, length_us);
  sum_us_ += static_cast<double>(length_us);
  histogram_.add(length_us, 1);
}

void Durations::add(const Durations& other) {
  if (other.count_ == 0) return;
  least_us_ = count_ == 0 ? other.least_us_ : std::min(least_us_, other.least_us_);
  count_ += other.count_;
  sum_us_ += other.sum_us_;
  histogram_.add(other.histogram_.bins());
}

}  // namespace gputape::inline model
