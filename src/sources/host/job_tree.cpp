#include "sources/host/job_tree.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "os/process/self.hpp"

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
      wrapper_io_before_(os::ProcessCounters(wrapper).io()) {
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

// A walk reads a file for each thread, and a rank has a hundred. Looking up the few PIDs that were
// given out meanwhile is cheaper. Each is looked up twice, as it is given out before it shows.
bool JobTree::may_have_grown() {
  const auto newest = newest_pid_.read();
  const auto [first, second] = std::exchange(newest_before_, {newest_before_[1], newest});
  if (!newest || !first || first > second || second > newest) return true;
  size_t threads = 0;
  for (const Process& process : known_) threads += process.stat.threads;
  constexpr size_t kLookupsForEachThread = 4;
  if (static_cast<size_t>(*newest - *first) > kLookupsForEachThread * threads) return true;
  for (pid_t pid = *first + 1; pid <= *newest; ++pid) {
    const auto stat = counters_.contains(pid) ? std::nullopt : os::read_stat(pid);
    if (stat && (stat->parent == wrapper_ || counters_.contains(stat->parent))) return true;
  }
  return false;
}

// False if one of them has gone, or has another parent.
bool JobTree::reread_known() {
  for (auto& [pid, stat] : known_) {
    auto now = counters_.at(pid).stat();
    if (!now || now->start_ticks != stat.start_ticks || now->parent != stat.parent) return false;
    stat = std::move(*now);
  }
  return true;
}

void JobTree::walk_again() {
  calls_since_walk_ = 0;
  known_ = walk_with_zombies();
  const State before = state();
  auto open = std::exchange(counters_, {});
  std::map<pid_t, std::uint64_t> members;
  for (const auto& [pid, stat] : known_) {
    if (is_member(before.members, pid, stat)) counters_.insert(open.extract(pid));
    counters_.try_emplace(pid, pid);
    members[pid] = stat.start_ticks;
  }
  const std::lock_guard lock(mutex_);
  state_.members = std::move(members);
}

// Parents are read before their children. A child that is reaped in between is then missed for one
// reading; the other order would count its time twice.
std::optional<JobUsage> JobTree::measure() {
  // PIDs can wrap around unseen, and a privileged process can choose its child's.
  constexpr int kMostCallsWithoutWalk = 30;
  // Most descriptors are left to the job's marks and stacks.
  static const size_t most_kept = os::open_file_limit() / 8 / os::ProcessCounters::kMostFiles;
  if (!usable_) return std::nullopt;
  JobUsage usage;
  const auto wrapper = wrapper_before_ ? wrapper_counters_.stat() : std::nullopt;
  if (wrapper && wrapper->start_ticks == wrapper_before_->start_ticks) {
    usage.cpu_s = wrapper->reaped_cpu_s - wrapper_before_->reaped_cpu_s;
    add_io(usage.io, wrapper_counters_.io());
    if (usage.io) add_io(usage.io, wrapper_io_before_, -1);
  }
  if (may_have_grown() || ++calls_since_walk_ > kMostCallsWithoutWalk || known_.empty() ||
      known_.size() > most_kept || !reread_known())
    walk_again();

  std::map<pid_t, double> cpu_waits_s;
  std::vector<Process> running;
  for (const auto& [pid, stat] : known_) {
    os::ProcessCounters& counters = counters_.at(pid);
    usage.cpu_s += stat.own_cpu_s + stat.reaped_cpu_s;
    if (!stat.ended) running.push_back({pid, stat});
    add_io(usage.io, counters.io());
    if (const auto wait_s = counters.cpu_wait_s()) cpu_waits_s[pid] = *wait_s;
    if (known_.size() > most_kept) counters.close_files();
  }
  usage.rss_mib = memory_.total_mib(running, [&](pid_t pid) {
    return known_.size() > most_kept ? os::ProcessCounters(pid).anonymous_mib()
                                     : counters_.at(pid).anonymous_mib();
  });
  has_ended_ = running.empty();
  has_processes_ = !running.empty();
  const std::lock_guard lock(mutex_);
  last_walk_ = std::make_shared<const std::vector<Process>>(std::move(running));
  for (const auto& [pid, wait_s] : cpu_waits_s)
    cpu_wait_s_ = cpu_wait_s_.value_or(0) + std::max(0.0, wait_s - cpu_waits_s_[pid]);
  cpu_waits_s_ = std::move(cpu_waits_s);
  usage.cpu_wait_s = cpu_wait_s_;
  return usage;
}

}  // namespace gputape::sources
