#pragma once

// GPU memory that keeps rising.

#include "analysis/diagnosis/input/input.hpp"

namespace gputape::analysis {

struct Growth {
  const GpuTimeline* gpu = nullptr;
  TimeRange when;
  double from_mib = 0;
  double to_mib = 0;
  double mib_per_s = 0;
  std::optional<double> free_mib;
  std::optional<Millis> full_for_ms =
      std::nullopt;            // after it, if it went on until the GPU was full
  bool is_of_tensors = false;  // as the allocator counts them, and not as the driver does

  std::optional<double> full_in_s() const {
    return free_mib ? std::optional(*free_mib / mib_per_s) : std::nullopt;
  }
};

// The job's own memory, or else the whole GPU's if nobody else is known to be on it.
std::optional<Metric> memory_metric_of(const GpuTimeline& gpu);

std::optional<Growth> growth_of(const DiagnosisInput& run, const GpuTimeline& gpu);

}  // namespace gputape::analysis
