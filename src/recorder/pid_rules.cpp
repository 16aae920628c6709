#include "recorder/pid_rules.hpp"

#include <utility>

#include "base/text.hpp"

namespace gputape {

PidRules pid_rules(std::string_view driver_version, bool in_container, bool on_wsl) {
  const auto parts = split(driver_version, '.');
  const auto part = [&](size_t i) {
    return i < parts.size() ? parse_number<int>(parts[i]).value_or(0) : 0;
  };
  const auto is_before = [&](int major, int minor = 0) {
    return in_container && std::pair(part(0), part(1)) < std::pair(major, minor);
  };
  // Drivers began to translate PIDs in 535.113, did so in every list from 565, and in utilization
  // samples from 570.
  return {is_before(535, 113), on_wsl || is_before(565), is_before(570)};
}

Owner find_owner(std::uint32_t id, const host::JobTree* job) {
  const auto listed = static_cast<pid_t>(id);
  const auto pid = process_of(listed);
  if (!pid) return {process_exists(listed) ? Owner::Kind::other : Owner::Kind::nobody, ""};
  const bool in_job = job != nullptr && job->contains(*pid);
  // Read last, so that a process of the job that has just ended is not taken for a stranger.
  const auto stat = read_stat(*pid);
  if (in_job) return {Owner::Kind::job, stat ? stat->name : ""};
  return stat ? Owner{Owner::Kind::other, stat->name} : Owner{};
}

}  // namespace gputape
