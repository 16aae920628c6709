#pragma once

// Power by the energy counter. It sees all the time, whereas instant readings see a quarter of it,
// and can fall in step with a job.

#include "analysis/series/buckets.hpp"
#include "analysis/tapes/scope.hpp"

namespace gputape::analysis {

// Frequent readings of power are too high by this factor at most.
inline constexpr double kMostAliasing = 4;

// The signs of a counter that sticks or jumps.
class CounterFaults {
 public:
  // Stretches come in order.
  void add(TimeRange when, double gained_j);
  // For a time of several stretches, which are added too.
  void note_gain(double gained_j, Millis length_ms);

  const Periods& standstills() const { return standstills_; }
  // Since it last moved, however briefly.
  TimeRange last_standstill() const { return last_standstill_; }
  // The least power that explains its largest step.
  double steepest_w() const { return steepest_w_; }

 private:
  std::optional<Millis> moved_ms_;
  Periods standstills_;
  TimeRange last_standstill_{0, 0};
  double steepest_w_ = 0;
};

// In the functions below, `counted` is a counter's increase per second.
void add_increase(Buckets& counted, TimeRange when, double increase, Millis interval_ms);
CounterFaults faults_of(const Buckets& counted);

// Moves a curve of power to the counter's mean wherever a sound counter contradicts it, and keeps
// its shape as far as it can. Both curves are aligned alike.
void follow_counter(Buckets& power, const Buckets& counted, std::optional<double> limit_w);

}  // namespace gputape::analysis
