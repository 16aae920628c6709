#include "model/tally.hpp"

#include <algorithm>
#include <bit>

namespace gputape::inline model {
namespace {

constexpr int kKeptBits = 7;

int dropped_bits(Stored value) {
  return 64 - kKeptBits -
         std::countl_zero(static_cast<std::uint64_t>(value) | 1U << (kKeptBits - 1));
}

// The lowest value of a reading's bin: the reading with all but its top seven bits cleared.
Stored bin_floor(Stored value) {
  if (value <= 0) return value;
  const int dropped = dropped_bits(value);
  return value >> dropped << dropped;
}

// The bins of values from 0 up, counted without holes.
size_t bin_number(Stored value) {
  if (value < 1 << kKeptBits) return static_cast<size_t>(value);
  const int dropped = dropped_bits(value);
  return (static_cast<size_t>(dropped) << (kKeptBits - 1)) + static_cast<size_t>(value >> dropped);
}

void widen(Tally& tally, MetricKind kind, Stored lowest, Stored highest) {
  if (tally.empty()) {
    tally.lowest = lowest;
    tally.highest = highest;
    return;
  }
  tally.lowest = std::min(tally.lowest, lowest);
  tally.highest =
      kind == MetricKind::mask ? tally.highest | highest : std::max(tally.highest, highest);
}

}  // namespace

void Histogram::add(Stored value, Millis weight_ms) {
  const Stored floor = bin_floor(value);
  if (bins_.empty() || bins_.back().top < floor) {
    bins_.push_back({value, weight_ms});
    return;
  }
  const auto place = std::partition_point(bins_.begin(), bins_.end(),
                                          [floor](const Bin& bin) { return bin.top < floor; });
  if (place != bins_.end() && bin_floor(place->top) == floor) {
    place->top = std::max(place->top, value);
    place->weight_ms += weight_ms;
  } else {
    bins_.insert(place, {value, weight_ms});
  }
}

void Histogram::add(std::span<const Bin> more) {
  auto place = bins_.begin();
  for (const Bin& bin : more) {
    if (bin.weight_ms == 0) continue;
    const Stored floor = bin_floor(bin.top);
    while (place != bins_.end() && place->top < floor) ++place;
    if (place != bins_.end() && bin_floor(place->top) == floor) {
      *place = {std::max(place->top, bin.top), place->weight_ms + bin.weight_ms};
    } else {
      place = bins_.insert(place, bin);
    }
  }
}

std::optional<Stored> Histogram::percentile(double share) const {
  double total = 0;
  for (const Bin& bin : bins_) total += static_cast<double>(bin.weight_ms);
  double reached = 0;
  for (const Bin& bin : bins_) {
    reached += static_cast<double>(bin.weight_ms);
    if (reached >= share * total) return bin.top;
  }
  return std::nullopt;
}

void Tally::pool(MetricKind kind, const Tally& other) {
  if (other.empty()) return;
  widen(*this, kind, other.lowest, other.highest);
  if (!first || other.first->time_ms < first->time_ms) first = other.first;
  if (!last || other.last->time_ms >= last->time_ms) last = other.last;
  count += other.count;
  covered_ms += other.covered_ms;
  plain_sum += other.plain_sum;
  weighted_sum += other.weighted_sum;
  weighted_squares += other.weighted_squares;
  histogram.add(other.histogram.bins());
}

void TallyBuilder::add(const Sample& sample) {
  bridge_to(sample);
  if (range_.holds(sample.time_ms)) {
    note(sample);
    ++tally_.count;
    tally_.plain_sum += static_cast<double>(sample.value);
  }
  previous_ = sample;
}

void TallyBuilder::add(const Column& column) {
  if (column.size() == 0) return;
  add(column[0]);
  if (add_rest_at_once(column)) return;
  for (size_t i = 1; i < column.size(); ++i) add(column[i]);
}

// Gives the very tally that the readings would one by one, without a search for each one's bin.
bool TallyBuilder::add_rest_at_once(const Column& column) {
  constexpr size_t kFewestReadings = 8;
  constexpr size_t kMostBins = 768;
  const bool is_window = kind_ == MetricKind::window;
  if (column.size() < kFewestReadings || (!is_window && kind_ != MetricKind::level) ||
      !range_.holds({column.times_ms.front(), column.times_ms.back()})) {
    return false;
  }
  Stored lowest = column.values[0];
  Stored highest = lowest;
  for (const Stored value : column.values) {
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
  }
  if (lowest < 0 || bin_number(highest) - bin_number(lowest) >= kMostBins) return false;

  const size_t first_bin = bin_number(lowest);
  std::vector<Histogram::Bin> bins(bin_number(highest) - first_bin + 1);
  const std::span<const Stored> holders = column.values.subspan(is_window ? 1 : 0);
  double plain_sum = tally_.plain_sum;
  double weighted_sum = tally_.weighted_sum;
  double weighted_squares = tally_.weighted_squares;
  Millis covered_ms = 0;
  for (size_t i = 1; i < column.size(); ++i) {
    plain_sum += static_cast<double>(column.values[i]);
    const Millis weight_ms = column.times_ms[i] - column.times_ms[i - 1];
    if (weight_ms <= 0 || is_gap(column[i - 1], column[i])) continue;
    const Stored holder = holders[i - 1];
    const auto value = static_cast<double>(holder);
    covered_ms += weight_ms;
    weighted_sum += value * static_cast<double>(weight_ms);
    weighted_squares += value * value * static_cast<double>(weight_ms);
    Histogram::Bin& bin = bins[bin_number(holder) - first_bin];
    bin = {std::max(bin.top, holder), bin.weight_ms + weight_ms};
  }
  widen(tally_, kind_, lowest, highest);
  tally_.count += static_cast<std::int64_t>(column.size()) - 1;
  tally_.last = previous_ = column[column.size() - 1];
  tally_.covered_ms += covered_ms;
  tally_.plain_sum = plain_sum;
  tally_.weighted_sum = weighted_sum;
  tally_.weighted_squares = weighted_squares;
  tally_.histogram.add(bins);
  return true;
}

void TallyBuilder::add(const Tally& stretch) {
  if (stretch.empty()) return;
  bridge_to(*stretch.first);
  if (range_.holds(stretch.first->time_ms)) tally_.pool(kind_, stretch);
  previous_ = stretch.last;
}

// Accounts for the time between the previous reading and the next.
void TallyBuilder::bridge_to(const Sample& next) {
  if (!previous_) return;
  const TimeRange between{previous_->time_ms, next.time_ms};
  const Millis weight_ms = between.within(range_).length_ms();
  if (kind_ == MetricKind::counter) {
    // A counter goes on counting while it is not read, so a gap loses nothing.
    if (next.value < previous_->value || (weight_ms == 0 && !range_.holds(between))) return;
    const double share =
        weight_ms == between.length_ms()
            ? 1
            : static_cast<double>(weight_ms) / static_cast<double>(between.length_ms());
    note(*previous_);
    tally_.weighted_sum +=
        share * (static_cast<double>(next.value) - static_cast<double>(previous_->value));
    tally_.covered_ms += weight_ms;
    return;
  }
  if (weight_ms == 0 || is_gap(*previous_, next)) return;
  const Sample& holder = holder_of(kind_, *previous_, next);
  note(holder);
  tally_.covered_ms += weight_ms;
  if (kind_ == MetricKind::mask) return;
  const auto value = static_cast<double>(holder.value);
  tally_.weighted_sum += value * static_cast<double>(weight_ms);
  tally_.weighted_squares += value * value * static_cast<double>(weight_ms);
  tally_.histogram.add(holder.value, weight_ms);
}

void TallyBuilder::note(const Sample& sample) {
  widen(tally_, kind_, sample.value, sample.value);
  if (!tally_.first) tally_.first = sample;
  tally_.last = sample;
}

}  // namespace gputape::inline model
