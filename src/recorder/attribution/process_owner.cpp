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
  const UserId uid = os::read_user(*pid).value_or(kUnknownUser);
  // Read last, so that a process of the job that has just ended is not taken for a stranger.
  const auto stat = os::read_stat(*pid);
  if (!stat) return {in_job ? ProcessOwner::Kind::job : ProcessOwner::Kind::nobody, ""};
  return {in_job ? ProcessOwner::Kind::job : ProcessOwner::Kind::other, stat->name,
          LocalProcess{*pid, stat->start_ticks, uid}};
}

}  // namespace gputape::recorder
