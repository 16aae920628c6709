#pragma once

// The thread that another waits for, in `join` or at the program's exit.

#include "analysis/stacks/processes.hpp"

namespace gputape::analysis {

struct Joined {
  const ThreadSamples* thread = nullptr;
  const TimedStack* sample = nullptr;  // where it was then
};

// Whether a thread at `waiter` may be waiting for the work of one at `other`. One that only sleeps
// and keeps the program from exiting is a heartbeat that nobody stopped.
bool may_be_waited_for(const StackTable& table, StackId waiter, StackId other);

// No stack says whom a thread joins, so this is the likeliest of those in the user's code. Nothing
// if there is none, or the lead's sample is of no such wait.
std::optional<Joined> joined_by(const PythonProcess& process, const TimedStack& of_lead,
                                const StackTable& table);

// Whether it had gone unseen by then for longer than the pace of its samples explains.
bool has_ended_by(const ThreadSamples& thread, Millis time_ms);

}  // namespace gputape::analysis
