#include "model/tally.hpp"

#include <algorithm>
#include <bit>

namespace gputape {
namespace {

// The lowest value of a reading's bin: the reading with all but its top seven bits cleared.
Stored bin_floor(Stored value) {
  constexpr int kKeptBits = 7;
  if (value <= 0) return value;
  const int width = 64 - std::countl_zero(static_cast<std::uint64_t>(value));
  const int dropped = std::max(0, width - kKeptBits);
  return value >> dropped << dropped;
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
  const auto place = std::partition_point(bins_.begin(), bins_.end(),
                                          [floor](const Bin& bin) { return bin.top < floor; });
  if (place != bins_.end() && bin_floor(place->top) == floor) {
    place->top = std::max(place->top, value);
    place->weight_ms += weight_ms;
  } else {
    bins_.insert(place, {value, weight_ms});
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
  for (const Histogram::Bin& bin : other.histogram.bins()) histogram.add(bin.top, bin.weight_ms);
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
  const Sample& holder = kind_ == MetricKind::window ? next : *previous_;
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

}  // namespace gputape
