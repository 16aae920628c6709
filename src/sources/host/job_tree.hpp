#pragma once

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "os/process/proc.hpp"
#include "sources/host/resident_memory.hpp"

namespace gputape::sources {

struct JobUsage {
  double cpu_s = 0;    // since the job began, its ended processes included
  double rss_mib = 0;  // shared pages count once
  std::optional<os::ProcessIo> io;
  std::optional<double> cpu_wait_s;  // of the first thread of each process, as far as it was seen
};

// The job's processes: everything below its first process, and the orphans that the wrapper adopts.
// Thread-safe.
class JobTree {
 public:
  using Process = ResidentMemory::Process;

  // `wrapper` is a subreaper. The children that it has now, before the job, are not the job's.
  // With 0 there is none, and orphans stay in the job only if they have been seen in it.
  explicit JobTree(pid_t wrapper);

  // With `start_ticks`, a later process that has its PID is not taken for it.
  void begin(pid_t first_process, std::optional<std::uint64_t> start_ticks = std::nullopt);
  bool has_begun() const;

  // Whether the first process still runs.
  bool is_running() const;

  // Whether the last walk found that none of its processes runs. It does not read /proc.
  bool has_ended() const { return has_ended_; }

  // Whether it found that some do.
  bool has_processes() const { return has_processes_; }

  bool contains(pid_t pid) const;

  // Those that run now, parents first.
  std::vector<Process> walk() const;

  // Those that measure() last found running, at no cost. Null before that.
  std::shared_ptr<const std::vector<Process>> last_walk() const;

  // Nothing if /proc cannot show the tree. For one thread at a time.
  std::optional<JobUsage> measure();

 private:
  struct State {
    pid_t first = 0;
    // PID to start time. Should the wrapper be killed, these are what is left to go by.
    std::map<pid_t, std::uint64_t> members;
  };

  std::optional<os::ProcessStat> wrapper_stat() const;
  State state() const;
  std::vector<Process> walk_with_zombies() const;
  bool may_have_grown();
  bool reread_known();
  void walk_again();

  const bool usable_;
  const pid_t wrapper_;
  const std::optional<os::ProcessStat> wrapper_before_;
  const std::optional<os::ProcessIo> wrapper_io_before_;
  std::set<pid_t> bystanders_;
  mutable std::mutex mutex_;
  State state_;
  std::shared_ptr<const std::vector<Process>> last_walk_;
  std::atomic<bool> has_ended_ = false;
  std::atomic<bool> has_processes_ = false;

  // What measure() keeps, so that it need walk the tree only when that has changed.
  std::vector<Process> known_;
  std::map<pid_t, os::ProcessCounters> counters_;
  os::ProcessCounters wrapper_counters_{wrapper_};
  os::NewestPid newest_pid_;
  std::array<std::optional<pid_t>, 2> newest_before_;  // at the last two calls, the earlier first
  int calls_since_walk_ = 0;
  ResidentMemory memory_;
  // The kernel does not hand these on to a parent, so they are added up as they grow.
  std::map<pid_t, double> cpu_waits_s_;
  std::optional<double> cpu_wait_s_;
};

}  // namespace gputape::sources
