#include "os/job/command_runner.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/error.hpp"
#include "base/signals.hpp"
#include "base/units.hpp"
#include "os/system/clock.hpp"
#include "os/system/environment.hpp"

namespace gputape::os {
namespace {

[[noreturn]] void become_shell(const std::string& command, int output) {
  ::setpgid(0, 0);
  ::dup2(output, kStandardOutput);
  ::dup2(output, kStandardError);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::execl("/bin/sh", "sh", "-c", command.c_str(), nullptr);
  write_all(kStandardError, "/bin/sh: " + errno_text(errno));
  ::_exit(127);
}

// Keeps only the end, however much the command writes. False if there was nothing to read.
bool take_output(Fd& pipe, std::string& output, Millis wait_ms) {
  constexpr size_t kKeptBytes = 4096;
  if (!wait_readable({pipe.get()}, wait_ms)[0]) return false;
  std::array<char, 65'536> piece;
  const std::ptrdiff_t got = read_some(pipe.get(), piece);
  if (got <= 0) pipe.reset();
  output.append(piece.data(), static_cast<size_t>(std::max<std::ptrdiff_t>(got, 0)));
  output.erase(0, output.size() - std::min(output.size(), kKeptBytes));
  std::erase(output, '\0');
  return got > 0;
}

CommandRunner::Result run_to_its_end(const std::string& command, Millis limit_ms, Fd& pipe) {
  int ends[2] = {-1, -1};
  const pid_t shell = ::pipe2(ends, O_CLOEXEC) == 0 ? ::fork() : -1;
  if (shell == 0) become_shell(command, ends[1]);
  CommandRunner::Result result{shell < 0 ? "could not be started: " + errno_text(errno) : "", ""};
  pipe.reset(ends[0]);
  Fd(ends[1]).reset();
  if (shell < 0) return result;
  int status = 0;
  for (const SteadyTime started = steady_now(); ::waitpid(shell, &status, WNOHANG) == 0;) {
    take_output(pipe, result.output, 20);
    if (millis_between(started, steady_now()) <= limit_ms) continue;
    ::kill(-shell, SIGKILL);
    result.failure = "was killed after " + format_duration(to_seconds(limit_ms));
    return result;
  }
  take_output(pipe, result.output, 0);
  if (WIFSIGNALED(status)) result.failure = "was ended by " + signal_name(WTERMSIG(status));
  if (WIFEXITED(status) && WEXITSTATUS(status) != 0)
    result.failure = "exited with code " + std::to_string(WEXITSTATUS(status));
  return result;
}

[[noreturn]] void serve_commands(Channel& owner, const std::string& command, Millis limit_ms) {
  ::setsid();
  ::prctl(PR_SET_NAME, "gputape-warn");
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  close_descriptors(0, {owner.descriptor()});
  for (int fd = 0; fd <= kStandardError; ++fd) ::open("/dev/null", O_RDWR);
  // What a run left in the background would die of a closed pipe.
  std::vector<Fd> pipes;
  while (owner.is_open()) {
    std::vector<int> awaited{owner.descriptor()};
    for (const Fd& pipe : pipes) awaited.push_back(pipe.get());
    wait_readable(awaited, -1);
    std::string unheard;
    for (Fd& pipe : pipes) take_output(pipe, unheard, 0);
    std::erase_if(pipes, [](const Fd& pipe) { return !pipe; });
    while (::waitpid(-1, nullptr, WNOHANG) > 0) continue;
    const auto variables = owner.receive(0);
    if (!variables) continue;
    for (const std::string& variable : *variables) {
      const size_t equals = variable.find('=');
      set_environment_value(variable.substr(0, equals).c_str(), variable.substr(equals + 1));
    }
    const CommandRunner::Result result = run_to_its_end(command, limit_ms, pipes.emplace_back());
    owner.send({result.failure, result.output});
  }
  ::_exit(0);
}

}  // namespace

CommandRunner::CommandRunner(const std::string& command, Millis limit_ms) {
  auto [ours, theirs] = Channel::open_pair();
  const pid_t helper = ::fork();
  if (helper < 0) throw Error("no process can be started (" + errno_text(errno) + ")");
  if (helper == 0) {
    sigset_t all;
    ::sigfillset(&all);
    ::sigprocmask(SIG_SETMASK, &all, nullptr);
    serve_commands(theirs, command, limit_ms);
  }
  channel_ = std::move(ours);
}

void CommandRunner::run(const std::vector<std::string>& variables) {
  channel_.send(variables);
  ++unfinished_;
}

std::optional<CommandRunner::Result> CommandRunner::take_result(Millis wait_ms) {
  if (unfinished_ == 0) return std::nullopt;
  const auto answer = channel_.receive(channel_.is_open() ? wait_ms : 0);
  if (!answer && channel_.is_open()) return std::nullopt;
  --unfinished_;
  if (!answer) return Result{"may not have run, as its helper was killed", ""};
  return Result{answer->front(), answer->back()};
}

}  // namespace gputape::os
