#pragma once

// Single processes, as /proc shows them. Only what says so waits on a process's memory map.

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "os/files/fd.hpp"

namespace gputape::os {

struct ProcessStat {
  pid_t parent = 0;
  pid_t group = 0;
  std::string name;
  bool ended = false;  // a zombie
  bool stopped = false;
  bool is_fork = false;           // it has not called exec
  std::uint64_t start_ticks = 0;  // with the PID, identifies a process
  double own_cpu_s = 0;
  double reaped_cpu_s = 0;  // of the children that it has waited for
  double rss_mib = 0;
  double faulted_mib = 0;  // a page for each page fault so far
  size_t threads = 0;
};

// Bytes, its reaped children's included.
struct ProcessIo {
  double read = 0;
  double written = 0;
  double disk_read = 0;
  double disk_written = 0;
};

// Reads the counters of one process. Each file stays open from its first use, as opening one costs
// more than reading it, and so never comes to be about a later process with that PID.
class ProcessCounters {
 public:
  static constexpr size_t kMostFiles = 4;

  explicit ProcessCounters(pid_t pid) : pid_(pid) {}

  std::optional<ProcessStat> stat();
  std::optional<ProcessIo> io();
  // How long its first thread has been ready to run and had no core.
  std::optional<double> cpu_wait_s();
  // Its resident memory that is neither a file's nor shared memory. A fork starts with its
  // parent's.
  std::optional<double> anonymous_mib();

  void close_files() { *this = ProcessCounters(pid_); }

 private:
  pid_t pid_;
  Fd stat_, io_, schedstat_, statm_;
};

inline std::optional<ProcessStat> read_stat(pid_t pid) { return ProcessCounters(pid).stat(); }
std::optional<std::uint32_t> read_user(pid_t pid);

// As `ps` shows it; empty if it has ended or is hidden. Reading it can block.
std::vector<std::string> read_command(pid_t pid);

// Of a process that started at those ticks.
Millis age_ms(std::uint64_t start_ticks);

// How many calls of `write` and its kin that one thread has made. A socket's `send` is not one.
std::optional<double> read_thread_writes(pid_t pid, pid_t thread);

struct MemoryShare {
  double proportional_mib = 0;  // each resident page, divided by the processes that have it
  double private_mib = 0;       // the pages that no other has
};

// Walks the process's page tables, which takes milliseconds for each GiB, and can block.
std::optional<MemoryShare> read_memory_share(pid_t pid);

// The variables that a process started with. Reading them can block.
class InitialEnvironment {
 public:
  explicit InitialEnvironment(pid_t pid);

  // Empty if it is unset, or cannot be read.
  std::string_view value_of(std::string_view name) const;

 private:
  std::string entries_;
};

// The id that this PID namespace last gave to a process or thread. Not every kernel tells.
class NewestPid {
 public:
  std::optional<pid_t> read();

 private:
  Fd file_;
};

// The process that a process or thread id belongs to.
std::optional<pid_t> process_of(pid_t id);

// Processes only, though gVisor lists their threads too.
std::vector<pid_t> children_of(pid_t pid);

// A process and then its ancestors, each as "PID@START", which no later process will be.
std::vector<std::string> lineage_of(pid_t pid);

// As after vfork. False also if the kernel does not tell.
bool shares_memory(pid_t pid, pid_t other);

// True also for another user's process that /proc hides.
bool process_exists(pid_t pid);

// False if /proc is missing, or is another PID namespace's.
bool proc_is_ours();

bool in_nested_pid_namespace();
bool on_wsl();
bool on_gvisor();

}  // namespace gputape::os
