#include "analysis/curve.hpp"

namespace gputape {

Curve::Curve(TimeRange range, Millis step_ms)
    : step_ms_(step_ms), begins_ms_(range.from_ms - range.from_ms % step_ms) {
  slide_to(range);
}

bool Curve::empty() const {
  return std::all_of(buckets_.begin(), buckets_.end(), [](const Bucket& of) { return of.empty(); });
}

Curve::Bucket Curve::over(TimeRange when) const {
  Bucket sum;
  const TimeRange since_first = when.shifted(-begins_ms_ - step_ms_ / 2);
  Millis bucket = (std::max<Millis>(0, since_first.from_ms) + step_ms_ - 1) / step_ms_;
  for (; bucket < std::ssize(buckets_) && bucket * step_ms_ <= since_first.to_ms; ++bucket) {
    sum.merge(buckets_[static_cast<size_t>(bucket)]);
  }
  return sum;
}

void Curve::paint(Millis from_ms, Millis to_ms, Stored value) {
  // An instant has no length, and must still show.
  constexpr double kInstant = 1e-6;
  if (std::max(from_ms, to_ms - 1) < begins_ms_) return;
  from_ms = std::max(from_ms, begins_ms_);
  auto bucket = static_cast<size_t>((from_ms - begins_ms_) / step_ms_);
  for (; bucket < buckets_.size(); ++bucket) {
    const Millis until_ms =
        std::min(to_ms, begins_ms_ + static_cast<Millis>(bucket + 1) * step_ms_);
    const double weight = std::max(kInstant, static_cast<double>(until_ms - from_ms));
    buckets_[bucket].merge({value, value, static_cast<double>(value) * weight, weight});
    if (until_ms >= to_ms) return;
    from_ms = until_ms;
  }
}

Curve::Bucket* Curve::bucket_around(TimeRange when) {
  const Millis bucket = (when.from_ms - begins_ms_) / step_ms_;
  const bool has_all = when.from_ms >= begins_ms_ && bucket < std::ssize(buckets_) &&
                       when.to_ms < begins_ms_ + (bucket + 1) * step_ms_;
  return has_all ? &buckets_[static_cast<size_t>(bucket)] : nullptr;
}

void Curve::paint(Millis middle_ms, const Tally& stretch) {
  const auto bucket = static_cast<size_t>((middle_ms - begins_ms_) / step_ms_);
  if (middle_ms < begins_ms_ || bucket >= buckets_.size()) return;
  buckets_[bucket].merge({stretch.lowest, stretch.highest, stretch.weighted_sum,
                          static_cast<double>(stretch.covered_ms)});
  for (const Stored extreme : {stretch.lowest, stretch.highest})
    paint(middle_ms, middle_ms, extreme);
}

void Curve::slide_to(TimeRange range) {
  const Millis passed = std::max<Millis>(0, range.from_ms - begins_ms_) / step_ms_;
  buckets_.erase(buckets_.begin(),
                 buckets_.begin() + std::min(passed, static_cast<Millis>(buckets_.size())));
  begins_ms_ += passed * step_ms_;
  buckets_.resize(
      static_cast<size_t>(std::max<Millis>(0, range.to_ms - begins_ms_) / step_ms_ + 1));
}

Millis round_step_ms(Millis length_ms, size_t buckets) {
  const Millis least_ms = length_ms / static_cast<Millis>(buckets) + 1;
  Millis scale = 1;
  while (least_ms > 20 * scale) scale *= 10;
  return (least_ms + scale - 1) / scale * scale;
}

}  // namespace gputape
