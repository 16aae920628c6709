#include "sources/host/cgroup.hpp"

#include <sched.h>

#include <algorithm>

#include "base/text.hpp"
#include "os/files/fd.hpp"

namespace gputape::sources {
namespace {

using Path = std::filesystem::path;

bool is_listed(std::string_view list, std::string_view word) {
  const auto words = split(list, ',');
  return std::find(words.begin(), words.end(), word) != words.end();
}

// An empty controller means version 2, which has one tree for all.
std::optional<std::string> group_of(std::string_view groups, std::string_view controller) {
  for (const std::string_view line : split(groups, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() >= 3 && is_listed(fields[1], controller))
      return std::string(line.substr(fields[0].size() + fields[1].size() + 2));
  }
  return std::nullopt;
}

std::vector<Path> folders_of(const Path& root, std::string_view groups, std::string_view mounts,
                             std::string_view controller) {
  const auto own = group_of(groups, controller);
  const auto group = own ? own : group_of(groups, "");
  if (!group) return {};
  for (const std::string_view line : split(mounts, '\n')) {
    // ID PARENT DEVICE ROOT PLACE ... - TYPE SOURCE OPTIONS
    const auto fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    if (own ? type != "cgroup" || !is_listed(fields.back(), controller) : type != "cgroup2")
      continue;
    // A container has only its own part of the tree mounted.
    const Path below = Path(*group).lexically_relative(fields[3]);
    if (below.empty() || *below.begin() == "..") continue;
    std::vector<Path> folders{root / Path(fields[4]).relative_path()};
    for (const Path& name : below) {
      if (name != ".") folders.push_back(folders.back() / name);
    }
    return {folders.rbegin(), folders.rend()};
  }
  return {};
}

std::optional<double> word_in(const Path& file, size_t position) {
  const std::string text = os::read_file(file).value_or("");
  const auto words = split(trim(text), ' ');
  return position < words.size() ? parse_number<double>(words[position]) : std::nullopt;
}

std::optional<std::int64_t> oom_kills_in(const Path& file) {
  constexpr std::string_view kKey = "oom_kill ";
  const std::string text = os::read_file(file).value_or("");
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(kKey)) return parse_number<std::int64_t>(line.substr(kKey.size()));
  }
  return std::nullopt;
}

void keep_least(std::optional<double>& least, double value) {
  least = std::min(least.value_or(value), value);
}

}  // namespace

Cgroups::Cgroups(std::string_view groups, const Path& root) {
  const std::string mounts = os::read_file(root / "proc/self/mountinfo").value_or("");
  memory_ = folders_of(root, groups, mounts, "memory");
  cpu_ = folders_of(root, groups, mounts, "cpu");
  // In version 2, a group without the memory controller is counted in the nearest that has it.
  for (const Path& folder : memory_) {
    for (const char* name : {"memory.events", "memory.oom_control"}) {
      if (oom_counter_.empty() && oom_kills_in(folder / name)) oom_counter_ = folder / name;
    }
  }
}

std::optional<double> Cgroups::memory_limit_mib() const {
  // Version 1 spells "no limit" as a number near 2^63.
  constexpr double kNoLimit = 1e18;
  std::optional<double> least_mib;
  for (const Path& folder : memory_) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      const double bytes = word_in(folder / name, 0).value_or(kNoLimit);
      if (bytes < kNoLimit) keep_least(least_mib, bytes / (1 << 20));
    }
  }
  return least_mib;
}

std::optional<double> Cgroups::cpu_quota() const {
  std::optional<double> least;
  const auto take = [&](std::optional<double> quota, std::optional<double> period) {
    if (quota > 0 && period > 0) keep_least(least, *quota / *period);
  };
  for (const Path& folder : cpu_) {
    take(word_in(folder / "cpu.max", 0), word_in(folder / "cpu.max", 1));
    take(word_in(folder / "cpu.cfs_quota_us", 0), word_in(folder / "cpu.cfs_period_us", 0));
  }
  return least;
}

std::optional<std::int64_t> Cgroups::oom_kills() const {
  return oom_counter_.empty() ? std::nullopt : oom_kills_in(oom_counter_);
}

std::optional<double> usable_cpus(int pid, const Cgroups& groups) {
  std::optional<double> cpus = groups.cpu_quota();
  if (cpu_set_t allowed; ::sched_getaffinity(pid, sizeof allowed, &allowed) == 0)
    keep_least(cpus, CPU_COUNT(&allowed));
  return cpus;
}

}  // namespace gputape::sources
