#include "analysis/stacks/joins.hpp"

#include <algorithm>
#include <tuple>

#include "analysis/stacks/sites.hpp"

namespace gputape::analysis {
namespace {

// Whether the stack ends inside that function of the module `threading`.
bool ends_in_threading(const StackTable& table, StackId stack, std::string_view function) {
  for (; stack != kEmptyStack; stack = table.caller(stack)) {
    const CodeFile file = code_file(table.text(table.node(stack).file));
    if (file.owner != CodeFile::Owner::python || file.path != "threading.py") break;
    if (table.text(table.node(stack).function) == function) return true;
  }
  return false;
}

bool is_joining(const StackTable& table, StackId stack) {
  return ends_in_threading(table, stack, "join") || ends_in_threading(table, stack, "_shutdown");
}

// As a heartbeat is between its beats, and a helper between its tasks.
bool is_resting(const StackTable& table, StackId stack) {
  return table.text(table.node(stack).call) == "sleep" || ends_in_threading(table, stack, "wait") ||
         is_joining(table, stack);
}

}  // namespace

bool may_be_waited_for(const StackTable& table, StackId waiter, StackId other) {
  return ends_in_threading(table, waiter, "join") ||
         (ends_in_threading(table, waiter, "_shutdown") && !is_resting(table, other));
}

std::optional<Joined> joined_by(const PythonProcess& process, const TimedStack& of_lead,
                                const StackTable& table) {
  if (!is_joining(table, of_lead.stack)) return std::nullopt;
  std::optional<Joined> likeliest;
  std::tuple<bool, bool> best;
  for (const ThreadSamples* thread : process.threads) {
    const auto then =
        std::find_if(thread->samples.rbegin(), thread->samples.rend(),
                     [&](const TimedStack& of) { return of.time_ms <= of_lead.time_ms; });
    if (thread == process.lead || then == thread->samples.rend() || then->stack == kEmptyStack ||
        has_ended_by(*thread, of_lead.time_ms) ||
        !is_users_file(location_in(table.stack(then->stack)).file)) {
      continue;
    }
    // In doubt it is the one that shows life, so that no healthy job is stopped.
    const std::tuple merit(
        !is_resting(table, then->stack),
        std::count_if(then, thread->samples.rend(), [](auto& of) { return of.has_written; }) > 1);
    if (!likeliest || merit > best)
      std::tie(likeliest, best) = std::pair(Joined{thread, &*then}, merit);
  }
  return likeliest;
}

bool has_ended_by(const ThreadSamples& thread, Millis time_ms) {
  const TimedStack& last = thread.samples.back();
  // One that has stood still is read more rarely from then on.
  const bool was_still =
      thread.samples.size() > 1 && thread.samples.rbegin()[1].stack == last.stack;
  return time_ms - last.time_ms > 2 * last.weight_ms + (was_still ? 16'000 : 2000);
}

}  // namespace gputape::analysis
