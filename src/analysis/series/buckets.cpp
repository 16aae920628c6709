#include "analysis/series/buckets.hpp"

namespace gputape::analysis {

Buckets::Buckets(Metric metric, TimeRange range, size_t buckets)
    : metric_(metric), range_(range), size_(buckets) {}

Buckets Buckets::aligned(TimeRange range, Millis step_ms) {
  Buckets made;
  made.step_ms_ = step_ms;
  made.range_.from_ms = range.from_ms - range.from_ms % step_ms;
  made.slide_to(range);
  return made;
}

void Buckets::slide_to(TimeRange range) {
  const Millis passed = std::max<Millis>(0, range.from_ms - range_.from_ms) / step_ms_;
  cells_.erase(cells_.begin(), cells_.begin() + std::min<Millis>(passed, std::ssize(cells_)));
  range_.from_ms += passed * step_ms_;
  const Millis count = std::max<Millis>(0, range.to_ms - range_.from_ms) / step_ms_ + 1;
  size_ = static_cast<size_t>(count);
  cells_.resize(size_);
  range_.to_ms = range_.from_ms + count * step_ms_ - 1;
  inner_ = {0, -1};
}

bool Buckets::has_values() const {
  return std::any_of(cells_.begin(), cells_.end(), [](const Cell& cell) { return !cell.empty(); });
}

Millis Buckets::bucket_ms() const {
  return range_.length_ms() / static_cast<Millis>(std::max<size_t>(size(), 1));
}

size_t Buckets::bucket_at(Millis time_ms) const {
  const Millis bucket =
      (time_ms - range_.from_ms) * static_cast<Millis>(size()) / (range_.length_ms() + 1);
  return static_cast<size_t>(bucket);
}

TimeRange Buckets::range_of(size_t bucket) const {
  const auto edge = [&](size_t i) {
    return range_.from_ms +
           static_cast<Millis>(i) * (range_.length_ms() + 1) / static_cast<Millis>(size());
  };
  return {edge(bucket), std::min(edge(bucket + 1), range_.to_ms)};
}

std::optional<Buckets::Bucket> Buckets::bucket_of(const Cell& cell) const {
  if (cell.weight == 0) return std::nullopt;
  return Bucket{from_stored(metric_, cell.weighted_sum / cell.weight),
                from_stored(metric_, static_cast<double>(cell.lowest)),
                from_stored(metric_, static_cast<double>(cell.highest)), cell.weight};
}

std::optional<Buckets::Bucket> Buckets::operator[](size_t bucket) const {
  return cells_.empty() ? std::nullopt : bucket_of(cells_[bucket]);
}

template <class Take>
void Buckets::for_each_in(TimeRange when, Take take) const {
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

std::optional<Buckets::Bucket> Buckets::over(TimeRange when) const {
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

Buckets::Cell Buckets::merged(TimeRange when) const {
  Cell sum;
  const TimeRange since_first = when.shifted(-range_.from_ms - step_ms_ / 2);
  Millis bucket = (std::max<Millis>(0, since_first.from_ms) + step_ms_ - 1) / step_ms_;
  for (; bucket < std::ssize(cells_) && bucket * step_ms_ <= since_first.to_ms; ++bucket) {
    sum.merge(cells_[static_cast<size_t>(bucket)]);
  }
  return sum;
}

Buckets::Cell* Buckets::cell_around(TimeRange when) {
  if (!when.empty() && is_within_a_bucket(when)) return &cells_[inner_bucket_];
  const bool has_all = range_.holds(when) && bucket_at(when.from_ms) == bucket_at(when.to_ms);
  return has_all ? &cells_[bucket_at(when.from_ms)] : nullptr;
}

void Buckets::find_inner(Millis time_ms) {
  if (!range_.holds(time_ms) || cells_.empty()) return;
  inner_bucket_ = bucket_at(time_ms);
  const TimeRange bucket = range_of(inner_bucket_);
  inner_ = {bucket.from_ms + 1, bucket.to_ms - 1};
}

void Buckets::add(TimeRange when, double mean, Stored lowest, Stored highest) {
  make_cells();
  // An instant has no length, and must still show.
  const auto put = [&](size_t bucket, double shared_ms) {
    const double weight = std::max(1e-6, shared_ms);
    cells_[bucket].merge({mean * weight, weight, lowest, highest});
  };
  if (!when.empty() && is_within_a_bucket(when)) {
    put(inner_bucket_, static_cast<double>(when.length_ms()));
    return;
  }
  for_each_in(when, [&](size_t bucket, double shared_ms, double /*width_ms*/) {
    const bool only_touches = shared_ms <= 0 && when.length_ms() > 0 && when.from_ms < range_.to_ms;
    if (!only_touches) put(bucket, shared_ms);
  });
}

void Buckets::add_between(const Column& column) {
  if (size_ == 0) return;
  make_cells();
  const bool is_window = info(metric_).kind == MetricKind::window;
  const std::span<const Millis> times_ms = column.times_ms;
  const std::span<const Stored> holders = column.values.subspan(is_window ? 1 : 0);
  for (size_t i = 0; i + 1 < column.size(); ++i) {
    if (times_ms[i + 1] == times_ms[i] || is_gap(column[i], column[i + 1])) continue;
    if (!is_within_a_bucket({times_ms[i], times_ms[i + 1]})) {
      add({times_ms[i], times_ms[i + 1]}, holders[i]);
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

void Buckets::erase(TimeRange when) {
  for_each_in(when, [&](size_t bucket, double shared_ms, double width_ms) {
    if (shared_ms >= width_ms / 2) cells_[bucket] = {};
  });
}

void Buckets::add(Millis middle_ms, const Tally& stretch) {
  if (size_ == 0 || !range_.holds(middle_ms)) return;
  make_cells();
  cells_[bucket_at(middle_ms)].merge({stretch.weighted_sum, static_cast<double>(stretch.covered_ms),
                                      stretch.lowest, stretch.highest});
  for (const Stored extreme : {stretch.lowest, stretch.highest})
    add({middle_ms, middle_ms}, extreme);
}

void Buckets::merge(const Buckets& other) {
  if (size_ == 0) {
    *this = other;
    return;
  }
  if (other.cells_.empty()) return;
  make_cells();
  for (size_t i = 0; i < std::min(size(), other.size()); ++i) cells_[i].merge(other.cells_[i]);
}

Millis round_step_ms(Millis length_ms, size_t buckets) {
  const Millis least_ms = length_ms / static_cast<Millis>(buckets) + 1;
  Millis scale = 1;
  while (least_ms > 20 * scale) scale *= 10;
  return (least_ms + scale - 1) / scale * scale;
}

}  // namespace gputape::analysis
