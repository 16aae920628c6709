#include "os/job/job_process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/error.hpp"
#include "os/files/tell.hpp"
#include "os/process/signals.hpp"
#include "os/process/subprocess.hpp"

namespace gputape::os {
namespace {

Millis millis_in(timeval time) { return time.tv_sec * 1000 + time.tv_usec / 1000; }

int code_for(int exec_failure) { return exec_failure == ENOENT ? 127 : 126; }

std::string why_not_run(const std::string& program, int failure) {
  if (failure != ENOENT) return errno_text(failure);
  if (program.find('/') == std::string::npos) return "command not found";
  return ::access(program.c_str(), F_OK) == 0 ? "its interpreter was not found"
                                              : errno_text(failure);
}

}  // namespace

JobProcess::JobProcess(std::vector<std::string> command, const std::function<void()>& before_exec) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  const std::vector<char*> arguments = argument_pointers(command);
  int ends[2] = {-1, -1};
  const bool can_hear = ::pipe2(ends, O_CLOEXEC) == 0;
  const Fd from_child(ends[0]);
  Fd to_parent(ends[1]);

  int failure = 0;
  pid_ = ::fork();
  if (pid_ == 0) {
    before_exec();
    ::execvp(arguments[0], arguments.data());
    failure = errno;
    write_all(to_parent.get(), {reinterpret_cast<const char*>(&failure), sizeof failure});
    ::_exit(code_for(failure));
  }
  if (pid_ < 0) {
    failure = errno;
    outcome_.emplace().exit_code = 126;
  }
  to_parent.reset();
  has_started_ = pid_ > 0 && (!can_hear || ::read(from_child.get(), &failure, sizeof failure) <= 0);
  if (!has_started_) tell("cannot run " + command[0] + ": " + why_not_run(command[0], failure));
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
    if (child != pid_) continue;
    outcome_.emplace();
    if (WIFEXITED(status)) outcome_->exit_code = WEXITSTATUS(status);
    if (WIFSIGNALED(status)) outcome_->signal = WTERMSIG(status);
  }
  if (!outcome_) return stopped_by;
  outcome_->cpu_ms = cpu_ms_;
  outcome_->largest_rss_kib = largest_rss_kib_;
  return std::nullopt;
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
