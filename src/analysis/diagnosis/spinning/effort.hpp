#pragma once

// How hard a GPU works while it reads as busy, by the sensors that a spinning kernel leaves low.

#include "analysis/diagnosis/timeline/timeline.hpp"

namespace gputape::analysis {

// SM activity, memory traffic and power, each above its level at rest.
struct Effort {
  enum Gauge : std::uint8_t { sm, memory, power, kGaugeCount };

  std::array<std::optional<double>, kGaugeCount> by{};

  // What each unit of extra utilization added to a peer's.
  Effort beyond(const Effort& peer, double extra_busy) const;
};

// What the gauges say of a GPU that is busy all of the time.
enum class Exertion : std::uint8_t { unknown, spinning, light, working };

// One GPU's own levels at rest and at work.
class EffortScale {
 public:
  EffortScale(const GpuTimeline& gpu, double rest_w);

  bool has_gauge() const;
  Effort effort_in(TimeRange when) const;
  Exertion judge(const Effort& effort) const;

  // Whether its power both fell to that of spinning and rose to that of work.
  bool alternates_in(TimeRange when) const;

  // Too little of its working power even for light work.
  double most_workless_w() const { return 0.3 * (rest_w_ + peak_.by[Effort::power].value_or(0)); }
  bool is_near_rest(const Effort& effort) const;

 private:
  Exertion judge_by(Effort::Gauge gauge, double level) const;

  const GpuTimeline* gpu_;
  double rest_w_;
  std::optional<double> limit_w_;
  Effort peak_;
};

// One for each, in their order.
std::vector<EffortScale> scales_of(const Gpus& team);

// What it draws in its pauses; nothing if it has none that its power sensor can follow.
std::optional<double> resting_power_w(const GpuTimeline& gpu, Metric source = Metric::power_w);

}  // namespace gputape::analysis
