#include "os/job/job_process.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <mutex>
#include <thread>

#include "base/error.hpp"
#include "os/process/signals.hpp"
#include "os/process/subprocess.hpp"
#include "os/system/clock.hpp"

namespace gputape::os {
namespace {

Millis millis_in(timeval time) { return time.tv_sec * 1000 + time.tv_usec / 1000; }

// Threads count against ulimit -u and a cgroup's pids.max as processes do, and only trying shows
// how many more those allow.
bool has_room_for_tasks(size_t count) {
  pthread_attr_t small;
  ::pthread_attr_init(&small);
  ::pthread_attr_setstacksize(&small, size_t{128} << 10);
  std::mutex gate;
  const auto pass = [](void* mutex) -> void* {
    const std::lock_guard passing(*static_cast<std::mutex*>(mutex));
    return nullptr;
  };
  std::vector<pthread_t> threads;
  int failure = 0;
  for (const std::lock_guard shut(gate); threads.size() < count && failure == 0;) {
    pthread_t thread{};
    failure = ::pthread_create(&thread, &small, pass, &gate);
    if (failure == 0) threads.push_back(thread);
  }
  for (const pthread_t thread : threads) ::pthread_join(thread, nullptr);
  ::pthread_attr_destroy(&small);
  return failure != EAGAIN;
}

}  // namespace

int exit_code_for(int exec_failure) { return exec_failure == ENOENT ? 127 : 126; }

JobProcess::JobProcess(std::vector<std::string> command, const std::function<void()>& before_exec) {
  // As many as gputape's own, so that those never take most of what the job would have had.
  constexpr size_t kFewestTasks = 10;
  if (!has_room_for_tasks(kFewestTasks)) throw Error("there is little room for more processes");
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  const std::vector<char*> arguments = argument_pointers(command);
  int ends[2] = {-1, -1};
  const bool can_hear = ::pipe2(ends, O_CLOEXEC) == 0;
  const Fd from_child(ends[0]);
  Fd to_parent(ends[1]);

  int failure = 0;
  pid_ = ::fork();
  if (pid_ < 0) {
    failure = errno;
    ::prctl(PR_SET_CHILD_SUBREAPER, 0);
    throw Error("no process can be started beside this one (" + errno_text(failure) + ")");
  }
  if (pid_ == 0) {
    before_exec();
    ::execvp(arguments[0], arguments.data());
    failure = errno;
    write_all(to_parent.get(), {reinterpret_cast<const char*>(&failure), sizeof failure});
    ::_exit(exit_code_for(failure));
  }
  to_parent.reset();
  if (can_hear && ::read(from_child.get(), &failure, sizeof failure) > 0) exec_failure_ = failure;
}

std::optional<int> JobProcess::collect() {
  std::optional<int> stopped_by;
  int status = 0;
  rusage usage{};
  while (true) {
    const pid_t child = ::wait4(-1, &status, WNOHANG | WUNTRACED, &usage);
    if (child <= 0) break;
    if (WIFSTOPPED(status)) {
      if (child == pid_) stopped_by = WSTOPSIG(status);
      continue;
    }
    cpu_ms_ += millis_in(usage.ru_utime) + millis_in(usage.ru_stime);
    largest_rss_kib_ = std::max<std::int64_t>(largest_rss_kib_, usage.ru_maxrss);
    if (child != pid_ || outcome_) continue;
    outcome_.emplace();
    if (WIFEXITED(status)) outcome_->exit_code = WEXITSTATUS(status);
    if (WIFSIGNALED(status)) outcome_->signal = WTERMSIG(status);
  }
  if (!outcome_) return stopped_by;
  outcome_->cpu_ms = cpu_ms_;
  outcome_->largest_rss_kib = largest_rss_kib_;
  return std::nullopt;
}

int become_job(std::vector<std::string> command) {
  const std::vector<char*> arguments = argument_pointers(command);
  ::execvp(arguments[0], arguments.data());
  return errno;
}

std::string why_not_run(const std::string& program, int failure) {
  if (failure != ENOENT) return errno_text(failure);
  if (program.find('/') == std::string::npos) return "command not found";
  return ::access(program.c_str(), F_OK) == 0 ? "its interpreter was not found"
                                              : errno_text(failure);
}

void reap_children() {
  constexpr Millis kPatienceMs = 2000;
  const SteadyTime started = steady_now();
  while (::waitpid(-1, nullptr, WNOHANG) >= 0 &&
         millis_between(started, steady_now()) < kPatienceMs)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

bool has_other_pids_for_children() {
  constexpr const char* kForChildren = "/proc/self/ns/pid_for_children";
  const auto own = file_status("/proc/self/ns/pid");
  if (!own || !link_status(kForChildren)) return false;
  // On older kernels it leads nowhere until the namespace has its first process.
  const auto theirs = file_status(kForChildren);
  return !theirs || theirs->inode != own->inode;
}

int end_like(const ChildExit& outcome) {
  if (!outcome.signal) return *outcome.exit_code;
  // The job's core file must not be replaced by gputape's, whatever collects them.
  ::prctl(PR_SET_DUMPABLE, 0);
  raise_with_default_action(*outcome.signal);
  // PID 1 does not die of its own signals.
  return 128 + *outcome.signal;
}

}  // namespace gputape::os
