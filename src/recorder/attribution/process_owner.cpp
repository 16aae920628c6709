#include "recorder/attribution/process_owner.hpp"

#include <utility>

#include "base/text.hpp"

namespace gputape::recorder {

ProcessOwner find_owner(std::uint32_t id, const sources::JobTree* job) {
  const auto listed = static_cast<pid_t>(id);
  const auto pid = os::process_of(listed);
  if (!pid)
    return {os::process_exists(listed) ? ProcessOwner::Kind::other : ProcessOwner::Kind::nobody,
            ""};
  const bool in_job = job != nullptr && job->contains(*pid);
  // Read last, so that a process of the job that has just ended is not taken for a stranger.
  const auto stat = os::read_stat(*pid);
  if (in_job) return {ProcessOwner::Kind::job, stat ? stat->name : ""};
  return stat ? ProcessOwner{ProcessOwner::Kind::other, stat->name} : ProcessOwner{};
}

}  // namespace gputape::recorder
