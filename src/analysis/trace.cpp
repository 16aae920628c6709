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

void Trace::find_inner(Millis time_ms) {
  if (!range_.holds(time_ms) || cells_.empty()) return;
  inner_bucket_ = bucket_at(time_ms);
  const TimeRange bucket = range_of(inner_bucket_);
  inner_ = {bucket.from_ms + 1, bucket.to_ms - 1};
}

void Trace::paint(TimeRange when, double mean, Stored lowest, Stored highest) {
  // An instant has no length, and must still show.
  const auto put = [&](size_t bucket, double shared_ms) {
    const double weight = std::max(1e-6, shared_ms);
    cells_[bucket].merge({mean * weight, weight, lowest, highest});
  };
  if (!when.empty() && is_within_a_bucket(when)) {
    put(inner_bucket_, static_cast<double>(when.length_ms()));
    return;
  }
  for_each_in(
      when, [&](size_t bucket, double shared_ms, double /*width_ms*/) { put(bucket, shared_ms); });
}

void Trace::paint_between(const Column& column) {
  if (cells_.empty()) return;
  const bool is_window = info(metric_).kind == MetricKind::window;
  const std::span<const Millis> times_ms = column.times_ms;
  const std::span<const Stored> holders = column.values.subspan(is_window ? 1 : 0);
  for (size_t i = 0; i + 1 < column.size(); ++i) {
    if (times_ms[i + 1] == times_ms[i] || is_gap(column[i], column[i + 1])) continue;
    if (!is_within_a_bucket({times_ms[i], times_ms[i + 1]})) {
      paint({times_ms[i], times_ms[i + 1]}, holders[i]);
      continue;
    }
    // Most readings follow one that is in the same bucket.
    Cell& cell = cells_[inner_bucket_];
    Cell sum = cell;
    if (sum.weight == 0) sum.lowest = sum.highest = holders[i];
    for (;; ++i) {
      const auto weight = static_cast<double>(times_ms[i + 1] - times_ms[i]);
      sum = {sum.weighted_sum + static_cast<double>(holders[i]) * weight, sum.weight + weight,
             std::min(sum.lowest, holders[i]), std::max(sum.highest, holders[i])};
      if (i + 2 == column.size() || times_ms[i + 2] > inner_.to_ms ||
          times_ms[i + 2] == times_ms[i + 1] || is_gap(column[i + 1], column[i + 2])) {
        break;
      }
    }
    cell = sum;
  }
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

}  // namespace gputape
