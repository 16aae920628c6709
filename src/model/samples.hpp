#pragma once

#include <algorithm>
#include <compare>
#include <span>

#include "client/mark_kind.hpp"
#include "model/facts.hpp"

namespace gputape::inline model {

struct SeriesKey {
  SourceId source = kHost;
  Metric metric{};

  auto operator<=>(const SeriesKey&) const = default;
};

struct Sample {
  Millis time_ms = 0;
  Stored value = 0;
  Millis interval_ms = 0;  // how often the series was meant to be read

  bool operator==(const Sample&) const = default;
};

// Two readings further apart than five intended intervals say nothing of the time between them.
constexpr bool is_gap(const Sample& earlier, const Sample& later) {
  return later.time_ms - earlier.time_ms > 5 * std::max(earlier.interval_ms, later.interval_ms);
}

// The one of two consecutive readings that describes the time between them.
constexpr const Sample& holder_of(MetricKind kind, const Sample& earlier, const Sample& later) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): no caller passes a temporary.
  return kind == MetricKind::window ? later : earlier;
}

// Consecutive readings of one series, viewed in the reader's buffers.
struct Column {
  SeriesKey key;
  Millis interval_ms = 0;
  std::span<const Millis> times_ms;
  std::span<const Stored> values;

  size_t size() const { return times_ms.size(); }
  Sample operator[](size_t i) const { return {times_ms[i], values[i], interval_ms}; }
};

// Both ends are included.
struct TimeRange {
  static constexpr Millis kForever = Millis{1} << 60;

  Millis from_ms = -kForever;
  Millis to_ms = kForever;

  static constexpr TimeRange none() { return {kForever, -kForever}; }

  void extend(TimeRange other) {
    from_ms = std::min(from_ms, other.from_ms);
    to_ms = std::max(to_ms, other.to_ms);
  }

  bool holds(Millis time_ms) const { return from_ms <= time_ms && time_ms <= to_ms; }
  bool holds(TimeRange other) const { return holds(other.from_ms) && holds(other.to_ms); }
  bool empty() const { return to_ms < from_ms; }
  Millis length_ms() const { return std::max<Millis>(0, to_ms - from_ms); }
  TimeRange within(TimeRange other) const {
    return {std::max(from_ms, other.from_ms), std::min(to_ms, other.to_ms)};
  }
  TimeRange shifted(Millis by_ms) const { return {from_ms + by_ms, to_ms + by_ms}; }
};

struct GpuProcess {
  std::uint32_t pid = 0;
  std::optional<std::int64_t> memory_mib;
  bool in_job = false;
  std::string name;
  bool computes = true;  // false if it only draws, or only serves the others

  bool operator==(const GpuProcess&) const = default;
};

// Who is on a GPU, from `time_ms` until its next list.
struct ProcessList {
  Millis time_ms = 0;
  SourceId source = kHost;
  std::vector<GpuProcess> processes;

  bool operator==(const ProcessList&) const = default;
};

using client::MarkKind;

struct Mark {
  std::int64_t time_us = 0;
  client::MarkKind kind{};
  std::uint64_t id = 0;  // pairs a span's end with its beginning
  std::string name;

  bool operator==(const Mark&) const = default;
};

// Consecutive marks made by one process of the job.
struct MarkBatch {
  std::uint32_t pid = 0;
  std::optional<int> rank;
  std::uint64_t dropped = 0;  // marks lost since this process's previous batch
  std::vector<Mark> marks;

  Millis latest_ms() const {
    std::int64_t latest_us = 0;
    for (const Mark& mark : marks) latest_us = std::max(latest_us, mark.time_us);
    return latest_us / 1000;
  }

  bool operator==(const MarkBatch&) const = default;
};

}  // namespace gputape::inline model
