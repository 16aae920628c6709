#include "analysis/series/ticks.hpp"

#include <numeric>
#include <tuple>

namespace gputape::analysis {
namespace {

// A reading, and its place among a tick's values.
struct Slotted {
  size_t slot = 0;
  Sample sample;
};

class TickMaker {
 public:
  TickMaker(size_t slots, const std::function<void(const TickRow&)>& take)
      : tick_{0, std::vector<std::optional<Stored>>(slots)}, latest_(slots), take_(take) {}

  void add(const Slotted& reading) {
    const Sample& sample = reading.sample;
    const Millis interval_ms = std::max<Millis>(sample.interval_ms, 1);
    if (tick_.values[reading.slot] ||
        sample.time_ms - tick_.time_ms >= std::min(interval_ms, interval_ms_)) {
      close();
    }
    if (interval_ms_ == TimeRange::kForever) tick_.time_ms = sample.time_ms;
    interval_ms_ = std::min(interval_ms_, interval_ms);
    tick_.values[reading.slot] = sample.value;
    latest_[reading.slot] = sample;
  }

  void close() {
    if (interval_ms_ == TimeRange::kForever) return;
    for (size_t slot = 0; slot < latest_.size(); ++slot) {
      const Sample& latest = latest_[slot];
      const bool is_overdue = tick_.time_ms - latest.time_ms > latest.interval_ms * 3 / 2;
      if (latest.interval_ms > interval_ms_ && !is_overdue) tick_.values[slot] = latest.value;
    }
    take_(tick_);
    std::fill(tick_.values.begin(), tick_.values.end(), std::nullopt);
    interval_ms_ = TimeRange::kForever;
  }

 private:
  TickRow tick_;
  Millis interval_ms_ = TimeRange::kForever;  // the shortest of the open tick's readings
  std::vector<Sample> latest_;
  const std::function<void(const TickRow&)>& take_;
};

// Whether rows come in time order when they come tape after tape.
bool follow_each_other(const TapeSet& tapes) {
  std::map<size_t, TimeRange> stretches;  // by tape, from its earliest
  for (const SetGpu& gpu : tapes.gpus()) {
    for (const Appearance& on : gpu.appearances) {
      if (on.stretch.empty()) continue;
      TimeRange& stretch = stretches.try_emplace(on.tape, on.stretch).first->second;
      stretch.from_ms = std::min(stretch.from_ms, on.stretch.from_ms);
    }
  }
  Millis covered_to_ms = -1;
  for (const auto& [tape, stretch] : stretches) {
    if (stretch.from_ms < std::exchange(covered_to_ms, stretch.to_ms)) return false;
  }
  return true;
}

}  // namespace

std::vector<size_t> gpus_in_tick_order(const TapeSet& tapes) {
  std::vector<size_t> order(tapes.gpus().size());
  std::iota(order.begin(), order.end(), 0);
  const auto key = [&](size_t position) {
    const SetGpu& gpu = tapes.gpus()[position];
    const DeviceInfo& device = tapes.device(gpu.appearances.front());
    return std::tuple(device.mig_index.has_value(), device.host_or(gpu.host), device.index,
                      device.mig_index);
  };
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return key(a) < key(b); });
  return order;
}

std::map<const DeviceInfo*, size_t> places_of(const TapeSet& tapes,
                                              const std::vector<size_t>& order) {
  std::map<const DeviceInfo*, size_t> places;
  for (size_t place = 0; place < order.size(); ++place) {
    for (const Appearance& on : tapes.gpus()[order[place]].appearances)
      places[&tapes.device(on)] = place;
  }
  return places;
}

void for_each_tick(TapeSet& tapes, TimeRange range, std::span<const Metric> metrics,
                   const std::function<void(const TickRow&)>& take, const OnProgress& on_progress) {
  const size_t gpus = tapes.gpus().size();
  const auto places = places_of(tapes, gpus_in_tick_order(tapes));
  TickMaker maker(metrics.size() * gpus, take);
  std::vector<Slotted> readings;
  const auto gather = [&](const Row& row) {
    for (size_t i = 0; i < metrics.size(); ++i) {
      const auto& value = row.values[metrics[i]];
      if (!value) continue;
      readings.push_back(
          {i * gpus + places.at(row.device), {row.time_ms, *value, row.intervals_ms[metrics[i]]}});
    }
  };
  const auto hand_over = [&] {
    for (const Slotted& reading : readings) maker.add(reading);
    readings.clear();
  };

  if (follow_each_other(tapes)) {
    const auto pass_on = [&](const Row& row) {
      gather(row);
      hand_over();
    };
    for_each_row(tapes, range, pass_on, on_progress);
  } else {
    // Tapes of the same time, such as ranks', are sorted together a part at a time.
    constexpr Millis kPartMs = 3'600'000;
    range = range.within(tapes.span());
    for (Millis from_ms = range.from_ms; from_ms <= range.to_ms; from_ms += kPartMs) {
      for_each_row(tapes, range.within({from_ms, from_ms + kPartMs - 1}), gather);
      std::stable_sort(readings.begin(), readings.end(), [](const Slotted& a, const Slotted& b) {
        return a.sample.time_ms < b.sample.time_ms;
      });
      hand_over();
      if (on_progress)
        on_progress(to_seconds(from_ms - range.from_ms) / to_seconds(range.length_ms() + 1));
    }
  }
  maker.close();
}

}  // namespace gputape::analysis
