#pragma once

#include "sources/nvml/library.hpp"

namespace gputape::nvml {

struct ListedProcess {
  std::uint32_t pid = 0;  // as the driver gives it: perhaps a thread's, or another namespace's
  std::optional<std::int64_t> memory_mib;
  bool computes = true;  // false if it only draws
};

struct Listing {
  Status status = Status::success;
  std::vector<ListedProcess> processes;
  // Device memory in use that no listed process accounts for, if the device's figure is known.
  std::int64_t unexplained_mib = 0;
};

struct ProcessLoads {
  Status status = Status::success;
  std::map<std::uint32_t, double> utilization_pct;  // idle processes are left out
};

// Up to this much device memory belongs to no process even on an empty GPU.
inline constexpr std::int64_t kMemoryNoiseMib = 64;

// Who is on one GPU.
class Processes {
 public:
  Processes(Library& library, Handle gpu);

  // The graphics and MPS lists are the costliest calls, so they are asked only when the compute
  // list leaves more of `used_mib` unexplained than they did last time.
  Listing list(std::optional<std::int64_t> used_mib);

  // Each process's utilization since the previous call.
  ProcessLoads loads(bool gpu_was_busy);

 private:
  Status append(Library::ProcessLister (&versions)[3], size_t& version, bool computes,
                std::vector<ListedProcess>& processes);

  Library& library_;
  Handle gpu_;
  std::array<unsigned, 3> strides_;
  size_t compute_version_ = 0;
  size_t graphics_version_ = 0;
  size_t mps_version_ = 0;
  bool mps_in_use_ = false;
  std::vector<ListedProcess> drawing_;
  std::optional<std::int64_t> remainder_at_full_list_mib_;
  SteadyTime full_list_at_;
  std::vector<char> buffer_;
  Millis loads_since_unix_ms_;
  bool loads_by_info_call_ = false;
};

}  // namespace gputape::nvml
