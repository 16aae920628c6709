#pragma once

#include "analysis/diagnosis/input/input.hpp"

namespace gputape::analysis {

// What a rule goes by.
enum class Need : std::uint8_t {
  job,
  start,
  users,
  utilization,
  dense_readings,
  steps,
  steps_or_utilization,
  steps_or_power,
  steps_or_spinning,
  clocks,
  sm_activity,
  process_list,
  memory,
  many_readings,
  memory_size,
  requests,
};

struct Lack {
  Need need{};
  std::string reason;
};

// The most basic comes first.
std::vector<Lack> lacks_of(const DiagnosisInput& run);

// Whether there are several GPUs or ranks to compare.
bool has_peers(const DiagnosisInput& run);

}  // namespace gputape::analysis
