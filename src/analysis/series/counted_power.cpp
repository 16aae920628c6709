#include "analysis/series/counted_power.hpp"

#include <cmath>

#include "model/sensors/power.hpp"

namespace gputape::analysis {
namespace {

double counted_joules(const Buckets::Cell& cell) {
  return from_stored(Metric::energy_j, cell.weighted_sum) / 1000;
}

// Each bucket goes the same share of its way to the extreme on that side, so none passes it.
void move_mean(Buckets& power, const std::vector<Millis>& times_ms, const Buckets::Cell& whole,
               double mean) {
  const double bound = mean > whole.mean() ? std::max(mean, static_cast<double>(whole.highest))
                                           : std::min(mean, static_cast<double>(whole.lowest));
  const double share = (mean - whole.mean()) / (bound - whole.mean());
  for (const Millis time_ms : times_ms) {
    Buckets::Cell& cell = *power.cell_around({time_ms, time_ms});
    cell.weighted_sum = std::lerp(cell.mean(), bound, share) * cell.weight;
    cell.lowest = std::min<Stored>(cell.lowest, std::llround(cell.mean()));
    cell.highest = std::max<Stored>(cell.highest, std::llround(cell.mean()));
  }
}

}  // namespace

void CounterFaults::add(TimeRange when, double gained_j) {
  const TimeRange still{moved_ms_.value_or(when.from_ms), when.to_ms};
  moved_ms_ = gained_j == 0 ? still.from_ms : still.to_ms;
  last_standstill_ = {*moved_ms_, still.to_ms};
  note_gain(gained_j, still.length_ms());
  if (gained_j != 0 || still.length_ms() < kShortestStandstillMs) return;
  if (standstills_.empty() || standstills_.back().from_ms != still.from_ms)
    standstills_.push_back(still);
  standstills_.back() = still;
}

void CounterFaults::note_gain(double gained_j, Millis length_ms) {
  steepest_w_ = std::max(steepest_w_, gained_j / to_seconds(length_ms + kCounterSlipMs));
}

void add_increase(Buckets& counted, TimeRange when, double increase, Millis interval_ms) {
  counted.note_interval(interval_ms);
  if (when.length_ms() > 0 && increase >= 0)
    counted.add(when, increase / to_seconds(when.length_ms()), 0, 0);
}

CounterFaults faults_of(const Buckets& counted) {
  CounterFaults faults;
  // One step is spread over this many buckets, which must be seen together to find a jump.
  const auto spread = static_cast<size_t>(counted.interval_ms() / (counted.bucket_ms() + 1)) + 2;
  double spread_j = 0;
  for (size_t i = 0; i < counted.cells().size(); ++i) {
    const Buckets::Cell& cell = counted.cells()[i];
    if (!cell.empty()) faults.add(counted.range_of(i), counted_joules(cell));
    spread_j +=
        counted_joules(cell) - (i < spread ? 0 : counted_joules(counted.cells()[i - spread]));
    faults.note_gain(spread_j, static_cast<Millis>(spread) * (counted.bucket_ms() + 1));
  }
  return faults;
}

void follow_counter(Buckets& power, const Buckets& counted, std::optional<double> limit_w) {
  constexpr Millis kShortestPartMs = 5000;
  constexpr Millis kCounterStepMs = 100;
  const Millis part_ms = std::max(kShortestPartMs, 10 * counted.interval_ms());
  const Periods standstills = faults_of(counted).standstills();
  const size_t size = std::min(power.size(), counted.size());
  std::vector<Millis> times_ms;
  for (size_t i = 0; i < size;) {
    // Parts lie at fixed times, so that the past does not shimmer.
    const TimeRange first = power.range_of(i);
    Buckets::Cell read;
    Buckets::Cell count;
    times_ms.clear();
    for (; i < size && power.range_of(i).from_ms / part_ms == first.from_ms / part_ms; ++i) {
      if (power.cells()[i].empty() || counted.cells()[i].empty()) continue;
      read.merge(power.cells()[i]);
      count.merge(counted.cells()[i]);
      times_ms.push_back(power.range_of(i).from_ms);
    }
    // After a standstill comes the step that makes up for it.
    const Millis margin_ms = first.length_ms() + counted.interval_ms();
    if (times_ms.empty() ||
        length_within(standstills, {first.from_ms - margin_ms, times_ms.back() + margin_ms}) > 0)
      continue;

    const double counted_w = from_stored(Metric::energy_j, count.mean());
    const double read_w = from_stored(Metric::power_w, read.mean());
    const double highest_w = from_stored(Metric::power_w, static_cast<double>(read.highest));
    const double blur_w = std::max(highest_w, counted_w) *
                          (kCounterStepMs + static_cast<double>(counted.interval_ms()) / 2) /
                          std::min(count.weight, static_cast<double>(times_ms.size()) *
                                                     static_cast<double>(first.length_ms()));
    if (std::abs(counted_w - read_w) > blur_w && kMostAliasing * counted_w >= read_w &&
        counted_w <= most_mean_power_w(limit_w, highest_w))
      move_mean(power, times_ms, read, counted_w / from_stored(Metric::power_w, 1));
  }
}

}  // namespace gputape::analysis
