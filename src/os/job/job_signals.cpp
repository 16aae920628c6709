#include "os/job/job_signals.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "os/files/fd.hpp"
#include "os/process/proc.hpp"

namespace gputape::os {
namespace {

// The same on every architecture, and newer than the headers that wheels are built with.
constexpr long kPidfdSendSignal = 424;
constexpr long kPidfdOpen = 434;

// A pidfd stays with its process, so that the number cannot pass to another after the check.
void signal_if_same(pid_t pid, std::uint64_t start_ticks, int number) {
  const Fd handle(static_cast<int>(::syscall(kPidfdOpen, pid, 0)));
  const auto stat = read_stat(pid);
  if (!stat || stat->start_ticks != start_ticks) return;
  if (!handle ||
      (::syscall(kPidfdSendSignal, handle.get(), number, nullptr, 0) != 0 && errno != ESRCH)) {
    ::kill(pid, number);
  }
}

}  // namespace

JobSignals::JobSignals() {
  for (const pid_t child : children_of(::getpid())) {
    if (const auto stat = read_stat(child)) bystanders_[child] = stat->start_ticks;
  }
}

size_t JobSignals::send(int number, pid_t first) const {
  if (!proc_is_ours()) return first > 0 && ::kill(first, number) == 0 ? 1 : 0;
  // All are found before any is signalled, as an end moves children to another parent.
  std::map<pid_t, std::uint64_t> running;
  for (std::vector<pid_t> pending{::getpid()}; !pending.empty();) {
    const pid_t parent = pending.back();
    pending.pop_back();
    for (const pid_t child : children_of(parent)) {
      const auto stat = read_stat(child);
      if (!stat || stat->ended || (stat->parent != parent && stat->parent != ::getpid())) continue;
      const auto bystander = bystanders_.find(child);
      if (bystander != bystanders_.end() && bystander->second == stat->start_ticks) continue;
      if (running.emplace(child, stat->start_ticks).second) pending.push_back(child);
    }
  }
  for (const auto& [pid, start_ticks] : running) {
    if (number != 0) signal_if_same(pid, start_ticks, number);
  }
  return running.size();
}

}  // namespace gputape::os
