#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace gputape::host {

// The control groups of this process, which are also those of the job that it records. Both
// versions are read. Paths are taken to be under `root`.
class Cgroups {
 public:
  explicit Cgroups(const std::filesystem::path& root = "/");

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

// The cores that this process may run on, or its quota if that is less.
std::optional<double> usable_cpus(const Cgroups& groups);

}  // namespace gputape::host
