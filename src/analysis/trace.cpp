#include "analysis/trace.hpp"

namespace gputape {

Trace::Trace(Metric metric, TimeRange range, size_t buckets)
    : metric_(metric), range_(range), cells_(buckets) {}

Millis Trace::bucket_ms() const {
  return range_.length_ms() / static_cast<Millis>(std::max<size_t>(size(), 1));
}

size_t Trace::bucket_at(Millis time_ms) const {
  const Millis bucket =
      (time_ms - range_.from_ms) * static_cast<Millis>(size()) / (range_.length_ms() + 1);
  return static_cast<size_t>(bucket);
}

TimeRange Trace::range_of(size_t bucket) const {
  const auto edge = [&](size_t i) {
    return range_.from_ms +
           static_cast<Millis>(i) * (range_.length_ms() + 1) / static_cast<Millis>(size());
  };
  return {edge(bucket), std::min(edge(bucket + 1), range_.to_ms)};
}

std::optional<Trace::Bucket> Trace::bucket_of(const Cell& cell) const {
  if (cell.weight == 0) return std::nullopt;
  return Bucket{from_stored(metric_, cell.weighted_sum / cell.weight),
                from_stored(metric_, static_cast<double>(cell.lowest)),
                from_stored(metric_, static_cast<double>(cell.highest)), cell.weight};
}

std::optional<Trace::Bucket> Trace::operator[](size_t bucket) const {
  return bucket_of(cells_[bucket]);
}

template <class Take>
void Trace::for_each_in(TimeRange when, Take take) const {
  when = when.within(range_);
  if (when.empty() || cells_.empty()) return;
  const double width_ms = static_cast<double>(range_.length_ms() + 1) / static_cast<double>(size());
  const auto from_ms = static_cast<double>(when.from_ms - range_.from_ms);
  const auto to_ms = static_cast<double>(when.to_ms - range_.from_ms);
  const size_t last = bucket_at(when.to_ms);
  for (size_t bucket = bucket_at(when.from_ms); bucket <= last; ++bucket) {
    const double begins_ms = static_cast<double>(bucket) * width_ms;
    take(bucket, std::min(to_ms, begins_ms + width_ms) - std::max(from_ms, begins_ms), width_ms);
  }
}

std::optional<Trace::Bucket> Trace::over(TimeRange when) const {
  Cell sum;
  for_each_in(when, [&](size_t bucket, double shared_ms, double width_ms) {
    // range_of() rounds to whole ms, which must not bring in a neighbour.
    if (shared_ms < std::min(1.0, width_ms / 2)) return;
    const Cell& cell = cells_[bucket];
    const double share = shared_ms / width_ms;
    sum.merge({cell.weighted_sum * share, cell.weight * share, cell.lowest, cell.highest});
  });
  return bucket_of(sum);
}

void Trace::paint(TimeRange when, double mean, Stored lowest, Stored highest) {
  for_each_in(when, [&](size_t bucket, double shared_ms, double /*width_ms*/) {
    // An instant has no length, and must still show.
    const double weight = std::max(1e-6, shared_ms);
    cells_[bucket].merge({mean * weight, weight, lowest, highest});
  });
}

void Trace::erase(TimeRange when) {
  for_each_in(when, [&](size_t bucket, double shared_ms, double width_ms) {
    if (shared_ms >= width_ms / 2) cells_[bucket] = {};
  });
}

void Trace::paint(const Tally& stretch) {
  if (cells_.empty()) return;
  const Millis middle_ms = (stretch.first->time_ms + stretch.last->time_ms) / 2;
  if (!range_.holds(middle_ms)) return;
  cells_[bucket_at(middle_ms)].merge({stretch.weighted_sum, static_cast<double>(stretch.covered_ms),
                                      stretch.lowest, stretch.highest});
}

void Trace::merge(const Trace& other) {
  if (cells_.empty()) {
    *this = other;
    return;
  }
  for (size_t i = 0; i < std::min(size(), other.size()); ++i) cells_[i].merge(other.cells_[i]);
}

void Trace::Cell::merge(const Cell& other) {
  if (other.weight == 0) return;
  lowest = weight == 0 ? other.lowest : std::min(lowest, other.lowest);
  highest = weight == 0 ? other.highest : std::max(highest, other.highest);
  weighted_sum += other.weighted_sum;
  weight += other.weight;
}

}  // namespace gputape
