#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

namespace gputape::sources {

// A process's control groups, from the text of its /proc/PID/cgroup. Both versions are read. Paths
// are taken to be under `root`.
class Cgroups {
 public:
  explicit Cgroups(std::string_view groups, const std::filesystem::path& root = "/");

  // The tightest of its own and its ancestors'. Nothing if there is none.
  std::optional<double> memory_limit_mib() const;
  std::optional<double> cpu_quota() const;

  // How many of its processes the OOM killer has ended. Nothing if that cannot be read.
  std::optional<std::int64_t> oom_kills() const;

 private:
  // Each from the process's own folder up to the top.
  std::vector<std::filesystem::path> memory_;
  std::vector<std::filesystem::path> cpu_;
  std::filesystem::path oom_counter_;
};

// The cores that a process may run on, or its quota if that is less.
std::optional<double> usable_cpus(int pid, const Cgroups& groups);

}  // namespace gputape::sources
