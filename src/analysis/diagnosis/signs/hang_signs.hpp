#pragma once

// What a GPU's own readings show of a job that is stuck.

#include "analysis/diagnosis/signs/patience.hpp"

namespace gputape::analysis {

// The stretch at 100% on which a GPU ends.
struct Spin {
  TimeRange when;
  std::optional<double> power_w;
  std::optional<double> working_power_w;
  std::optional<double> cooled_c = std::nullopt;  // where there is no power to go by
};

std::optional<Spin> final_spin_of(const DiagnosisInput& run, const GpuTimeline& gpu,
                                  const Patience& patience);

// Work on a GPU moves its power, or draws what work drew before.
bool shows_life(const Timeline& timeline, const GpuTimeline& gpu, TimeRange when);

}  // namespace gputape::analysis
