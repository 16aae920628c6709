#pragma once

// How long a thread stayed in each place.

#include "analysis/stacks/places.hpp"
#include "analysis/stacks/profile.hpp"

namespace gputape::analysis {

struct Stay {
  TimeRange when;    // from its first sample to its last
  TimedStack usual;  // the last sample of its most frequent stack
  size_t samples = 0;
  bool is_busy_loop = false;  // as `while not done: pass` is
};

// In order of time. A thread that polls stays where it is, and a gap in its samples ends a stay.
std::vector<Stay> stays_of(const ThreadSamples& thread, Places& places);

// Whether it was seen in that time, and in no one place for most of it.
bool moves_in(const ThreadSamples& thread, TimeRange when, Places& places);

}  // namespace gputape::analysis
