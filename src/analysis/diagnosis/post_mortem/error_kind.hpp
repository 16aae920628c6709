#pragma once

// What a line of a job's standard error says of its failure.

#include <cstdint>
#include <optional>
#include <string_view>

namespace gputape::analysis {

enum class ErrorKind : std::uint8_t {
  other,
  gpu_memory,
  host_memory,
  kernel_fault,  // an assert or a bad address
  crash,         // of native code, by a signal
  timeout,       // of a collective
  peer_lost,
  child_failed,  // it says only that another process failed
  none,          // a launcher's report, or the answer to a signal
};

ErrorKind error_kind_of(std::string_view line);

// How likely it is to be the root of a failure, and not to follow from another rank's.
int root_weight(ErrorKind kind);

// From the "[rank3]:" that PyTorch puts before its lines.
std::optional<int> rank_in(std::string_view line);

}  // namespace gputape::analysis
