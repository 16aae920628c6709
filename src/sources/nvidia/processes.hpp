#pragma once

#include "sources/nvidia/library.hpp"

namespace gputape::sources::nvml {

// Who is on one GPU.
class Processes {
 public:
  Processes(Library& library, Handle gpu);

  // The graphics and MPS lists are the costliest calls, so they are asked only when the compute
  // list leaves more of `used_mib` unexplained than they did last time. The MPS list is also
  // asked when a process arrives, and for as long as MPS is in use.
  Listing list(std::optional<std::int64_t> used_mib);

  // Each process's utilization since the previous call.
  ProcessLoads loads(bool gpu_was_busy);

 private:
  Status append(Library::ProcessLister (&versions)[3], size_t& version, bool computes,
                std::vector<ListedProcess>& processes);
  bool is_mps_server(const ListedProcess& process);
  bool mark_mps_servers(std::vector<ListedProcess>& processes);

  Library& library_;
  Handle gpu_;
  std::array<unsigned, 3> strides_;
  size_t compute_version_ = 0;
  size_t graphics_version_ = 0;
  size_t mps_version_ = 0;
  bool mps_in_use_ = false;
  std::map<std::uint32_t, bool> is_server_;  // for each PID of the last compute list
  std::vector<ListedProcess> drawing_;
  std::optional<std::int64_t> remainder_at_full_list_mib_;
  SteadyTime full_list_at_;
  std::vector<char> buffer_;
  Millis loads_since_unix_ms_;
  bool loads_by_info_call_ = false;
};

}  // namespace gputape::sources::nvml
