#pragma once

#include <functional>
#include <map>
#include <set>

#include "link/process_files.hpp"
#include "recorder/stacks/pacer.hpp"
#include "sources/host/job_tree.hpp"
#include "sources/python/interpreter.hpp"

namespace gputape::recorder {

struct WatchedThread {
  sources::PythonThreadState state;
  Motion motion = {};
  std::optional<double> writes = std::nullopt;
  Millis writes_due_ms = 0;
  std::uint64_t last_place = 0;

  // Whether it has written since it was last asked. To spare the budget it looks at
  // most once a second, and only while it stays in one `place`.
  bool has_written(pid_t pid, Millis now_ms, std::uint64_t place);
};

// Any process of the job, since one that is not Python may yet be.
struct WatchedProcess {
  os::ProcessStat stat;
  bool has_been_on_gpu = false;
  bool is_suspended = false;  // with the whole job, as by Ctrl-Z, which is no hang
  bool is_rank = true;        // as far as the pace goes; the analysis has more to go by

  Millis since_ms = 0;  // when it was first seen to run its present program
  Millis check_due_ms = 0;
  bool is_python = false;
  bool is_refused = false;
  double earlier_cpu_s = 0;  // when it was first seen, or gave its place to another

  std::optional<sources::ProcessFiles> files;  // until its interpreter is found
  std::optional<sources::Interpreter> interpreter;
  PythonThread identity;
  std::vector<WatchedThread> threads;
  std::optional<Millis> listed_ms;

  // Brings `threads` up to date, unless that was done lately. After an exec it has no interpreter.
  void list_threads(Millis now_ms);
};

// Finds the job's Python processes, and gets the means to read them. Any call can block on one.
class PythonProcesses {
 public:
  using Complain = std::function<void(const std::string& reason)>;

  // `wrapper` is null if there is none. `own_files` has those of `first`, if that is the owner.
  PythonProcesses(const sources::JobTree& tree, const os::Channel* wrapper, pid_t first,
                  os::Channel own_files, Complain complain);

  // Gives the time by which it is to be called again.
  Millis update(Millis now_ms, std::span<const std::uint32_t> on_gpus, const Pacer& pacer);

  std::map<pid_t, WatchedProcess>& all() { return processes_; }

 private:
  void take(std::span<const sources::JobTree::Process> running, Millis now_ms);
  void assign_roles(std::span<const std::uint32_t> on_gpus);
  void check(pid_t pid, WatchedProcess& process, Millis now_ms);
  bool make_room_for(const WatchedProcess& newcomer);
  void take_answer(Millis wait_ms);
  void take_files(pid_t pid, std::variant<sources::ProcessFiles, sources::Unreadable> opened);
  void find_interpreter(pid_t pid, WatchedProcess& process);

  struct Request {
    pid_t pid = 0;
    link::AwaitedFiles answer;
  };

  const sources::JobTree& tree_;
  const os::Channel* const wrapper_;
  const pid_t first_;
  const Complain complain_;
  const size_t most_open_;
  std::map<pid_t, WatchedProcess> processes_;
  std::shared_ptr<const std::vector<sources::JobTree::Process>> measured_;
  Millis walk_due_ms_ = 0;
  // One at a time, so the wrapper needs one thread, and at most two descriptors are in flight.
  std::optional<Request> request_;
  int refusals_in_a_row_ = 0;
};

}  // namespace gputape::recorder
