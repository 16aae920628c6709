#include "sources/host/job_root.hpp"

#include <set>

#include "os/process/proc.hpp"
#include "os/process/self.hpp"
#include "sources/host/target.hpp"
#include "sources/python/interpreter.hpp"

namespace gputape::sources {

pid_t job_root_of(pid_t pid) {
  // What started this very command is the user's shell or script, and no job.
  std::set<pid_t> passed;
  for (auto own = os::read_stat(os::own_pid()); own && passed.insert(own->parent).second;)
    own = os::read_stat(own->parent);
  for (auto stat = os::read_stat(pid);
       stat && stat->parent > 1 && passed.insert(stat->parent).second;) {
    const auto parent = os::read_stat(stat->parent);
    if (!parent || os::read_user(stat->parent) != os::read_user(pid)) break;
    // A notebook's server is Python too, but gives each kernel a process group of its own.
    const bool is_worker = stat->is_fork || (stat->group == parent->group &&
                                             maps_python(static_cast<std::uint32_t>(stat->parent)));
    if (!is_worker && !rank_of_process(pid)) break;
    pid = stat->parent;
    stat = parent;
  }
  return pid;
}

}  // namespace gputape::sources
