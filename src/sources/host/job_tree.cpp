#include "sources/host/job_tree.hpp"

#include <unistd.h>

#include <algorithm>

namespace gputape::sources {
namespace {

void add_io(std::optional<os::ProcessIo>& sum, const std::optional<os::ProcessIo>& more,
            double sign = 1) {
  if (!more) return;
  if (!sum) sum.emplace();
  sum->read += sign * more->read;
  sum->written += sign * more->written;
  sum->disk_read += sign * more->disk_read;
  sum->disk_written += sign * more->disk_written;
}

bool is_member(const std::map<pid_t, std::uint64_t>& members, pid_t pid,
               const os::ProcessStat& stat) {
  const auto member = members.find(pid);
  return member != members.end() && member->second == stat.start_ticks;
}

}  // namespace

JobTree::JobTree(pid_t wrapper)
    : usable_(os::proc_is_ours()),
      wrapper_(wrapper),
      wrapper_before_(os::read_stat(wrapper)),
      wrapper_io_before_(os::read_io(wrapper)) {
  for (const pid_t child : os::children_of(wrapper)) bystanders_.insert(child);
}

void JobTree::begin(pid_t first_process, std::optional<std::uint64_t> start_ticks) {
  const auto stat = os::read_stat(first_process);
  const std::lock_guard lock(mutex_);
  state_.first = first_process;
  if (stat) state_.members[first_process] = start_ticks.value_or(stat->start_ticks);
}

JobTree::State JobTree::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

bool JobTree::has_begun() const {
  const std::lock_guard lock(mutex_);
  return state_.first != 0;
}

bool JobTree::is_running() const {
  const State now = state();
  if (!usable_) return os::process_exists(now.first);
  const auto stat = os::read_stat(now.first);
  return stat && !stat->ended && is_member(now.members, now.first, *stat);
}

std::optional<os::ProcessStat> JobTree::wrapper_stat() const {
  auto stat = os::read_stat(wrapper_);
  if (!stat || !wrapper_before_ || stat->start_ticks != wrapper_before_->start_ticks) return {};
  return stat;
}

bool JobTree::contains(pid_t pid) const {
  constexpr int kDeepest = 256;
  const State now = state();
  for (int depth = 0; usable_ && pid > 0 && depth < kDeepest; ++depth) {
    const auto stat = os::read_stat(pid);
    if (!stat) break;
    if (is_member(now.members, pid, *stat)) return true;
    if (stat->parent == wrapper_) return !bystanders_.contains(pid) && wrapper_stat();
    pid = stat->parent;
  }
  return false;
}

std::vector<JobTree::Process> JobTree::walk_with_zombies() const {
  std::vector<Process> found;
  std::set<pid_t> seen{::getpid()};
  const auto walk_from = [&](pid_t root) {
    for (std::vector<pid_t> pending{root}; !pending.empty();) {
      const pid_t pid = pending.back();
      pending.pop_back();
      auto stat = seen.insert(pid).second ? os::read_stat(pid) : std::nullopt;
      if (!stat) continue;
      found.push_back({pid, std::move(*stat)});
      for (const pid_t child : os::children_of(pid)) pending.push_back(child);
    }
  };
  if (wrapper_stat()) {
    for (const pid_t child : os::children_of(wrapper_)) {
      if (!bystanders_.contains(child)) walk_from(child);
    }
  }
  for (const auto& [pid, start_ticks] : state().members) {
    const auto stat = seen.contains(pid) ? std::nullopt : os::read_stat(pid);
    if (stat && stat->start_ticks == start_ticks) walk_from(pid);
  }
  return found;
}

std::vector<JobTree::Process> JobTree::walk() const {
  if (!usable_) return {};
  std::vector<Process> running = walk_with_zombies();
  std::erase_if(running, [](const Process& process) { return process.stat.ended; });
  return running;
}

std::shared_ptr<const std::vector<JobTree::Process>> JobTree::last_walk() const {
  const std::lock_guard lock(mutex_);
  return last_walk_;
}

// Parents are read before their children. A child that is reaped in between is then missed for one
// reading; the other order would count its time twice.
std::optional<JobUsage> JobTree::measure() {
  if (!usable_) return std::nullopt;
  JobUsage usage;
  if (const auto wrapper = wrapper_stat()) {
    usage.cpu_s = wrapper->reaped_cpu_s - wrapper_before_->reaped_cpu_s;
    add_io(usage.io, os::read_io(wrapper_));
    if (usage.io) add_io(usage.io, wrapper_io_before_, -1);
  }
  std::map<pid_t, std::uint64_t> members;
  std::map<pid_t, double> cpu_waits_s;
  std::vector<Process> running;
  for (const auto& [pid, stat] : walk_with_zombies()) {
    members[pid] = stat.start_ticks;
    usage.cpu_s += stat.own_cpu_s + stat.reaped_cpu_s;
    if (!stat.ended) running.push_back({pid, stat});
    add_io(usage.io, os::read_io(pid));
    if (const auto wait_s = os::read_cpu_wait_s(pid)) cpu_waits_s[pid] = *wait_s;
  }
  usage.rss_mib = memory_.total_mib(running);
  has_ended_ = running.empty();
  has_processes_ = !running.empty();
  const std::lock_guard lock(mutex_);
  state_.members = std::move(members);
  last_walk_ = std::make_shared<const std::vector<Process>>(std::move(running));
  for (const auto& [pid, wait_s] : cpu_waits_s)
    cpu_wait_s_ = cpu_wait_s_.value_or(0) + std::max(0.0, wait_s - cpu_waits_s_[pid]);
  cpu_waits_s_ = std::move(cpu_waits_s);
  usage.cpu_wait_s = cpu_wait_s_;
  return usage;
}

}  // namespace gputape::sources
