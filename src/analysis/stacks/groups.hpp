#pragma once

// A job's processes, grouped by where they stand. Only ranks and their loaders' workers carry a
// rank in a group, although all their children inherit it.

#include "analysis/stacks/processes.hpp"
#include "analysis/summary/code.hpp"

namespace gputape::analysis {

struct ProcessStack {
  StackGroup::Process process;
  Role role = Role::rank;
  Stack stack;
  bool is_suspect = false;  // something other than its stack shows that the others wait for it
};

// As a loader's worker is.
bool is_in_worker_loop(const Stack& stack);

ProcessStack stack_of(const PythonProcess& process, const Profile& profile,
                      const TimedStack& sample);

struct Grouping {
  std::vector<StackGroup> groups;  // the odd ranks, the other ranks, workers, and then the rest
  size_t odd = 0;                  // how many of them the other ranks wait for, if that can be told
  size_t of_ranks = 0;
};

// The odd ranks are the suspects; or else those that wait for no peer; or else the fewest.
Grouping group_stacks(std::vector<ProcessStack> processes);

// Where each Python process last was. One that ended long before the rest is left out, unless it
// was the last to have its rank.
std::vector<StackGroup> last_stacks(TapeSet& tapes);

// The other threads of those processes that were last in the user's own code, as in a deadlock.
std::vector<ProcessStack> last_stacks_of_other_threads(TapeSet& tapes);

// Where the ranks last were by that time, before their interpreters began to shut down.
std::vector<StackGroup> last_stacks_of_ranks(TapeSet& tapes, Millis until_ms,
                                             const std::vector<int>& suspects);

// "rank 1", "ranks 0, 2-7", "pid 4711" or a worker's "pid 4712 of rank 1", and with hosts "rank 9
// on node2". Safe to print.
std::string names_in(const StackGroup& group, bool with_hosts);
bool spans_hosts(const std::vector<StackGroup>& groups);

}  // namespace gputape::analysis
