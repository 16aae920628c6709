#include "os/process/subprocess.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "base/signals.hpp"
#include "base/text.hpp"
#include "os/system/clock.hpp"
#include "os/system/environment.hpp"

namespace gputape::os {
namespace {

std::string contents_of(const Fd& file) {
  ::lseek(file.get(), 0, SEEK_SET);
  return read_all(file.get()).value_or("");
}

enum class Signals : std::uint8_t { inherited, unblocked, none_reach_it };

// `descriptors` become the child's from 0 on, and -1 is /dev/null. Gives 0 or an errno.
int spawn(std::vector<std::string>& arguments, const std::vector<int>& descriptors, Signals signals,
          pid_t& pid) {
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  int number = 0;
  for (const int fd : descriptors) {
    if (fd < 0) {
      ::posix_spawn_file_actions_addopen(&files, number++, "/dev/null", O_RDWR, 0);
    } else {
      ::posix_spawn_file_actions_adddup2(&files, fd, number++);
    }
  }
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  if (signals == Signals::unblocked)
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  if (signals == Signals::none_reach_it) {
    sigset_t all;
    ::sigfillset(&all);
    ::posix_spawnattr_setsigmask(&attributes, &all);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  }
  const int failure = ::posix_spawn(&pid, arguments[0].c_str(), &files, &attributes,
                                    argument_pointers(arguments).data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  return failure;
}

}  // namespace

std::optional<std::filesystem::path> find_on_path(const std::string& name) {
  const std::string folders = environment_value("PATH").value_or("");
  for (const std::string_view folder : split(folders, ':')) {
    auto candidate = std::filesystem::path(folder) / name;
    std::error_code ignored;
    if (!folder.empty() && std::filesystem::is_regular_file(candidate, ignored) &&
        may_run(candidate)) {
      return candidate;
    }
  }
  return std::nullopt;
}

std::vector<char*> argument_pointers(std::vector<std::string>& arguments) {
  std::vector<char*> pointers(arguments.size() + 1);
  for (size_t i = 0; i < arguments.size(); ++i) pointers[i] = arguments[i].data();
  return pointers;
}

ProgramResult run_program(std::vector<std::string> arguments, std::string_view input,
                          std::optional<Millis> limit_ms) {
  const Fd streams[] = {memory_file(input), memory_file(), memory_file()};
  pid_t pid = 0;
  if (const int failure = spawn(arguments, {streams[0].get(), streams[1].get(), streams[2].get()},
                                Signals::inherited, pid))
    throw Error("cannot run " + arguments[0] + ": " + errno_text(failure));
  ProgramResult result;
  const SteadyTime started = steady_now();
  int status = -1;
  while (!result.timed_out && ::waitpid(pid, &status, limit_ms ? WNOHANG : 0) == 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    result.timed_out = millis_between(started, steady_now()) > *limit_ms;
  }
  if (result.timed_out) ::kill(pid, SIGKILL);
  result.succeeded = status == 0;
  if (WIFSIGNALED(status)) result.signal = WTERMSIG(status);
  result.output = contents_of(streams[kStandardOutput]);
  result.errors = contents_of(streams[kStandardError]);
  return result;
}

std::string last_line(std::string_view output) {
  const std::string_view text = trim(output);
  return std::string(text.substr(text.rfind('\n') + 1));
}

FedProgram::FedProgram(std::vector<std::string> arguments, int output, std::string failing)
    : failing_(std::move(failing)) {
  // Unlike a pipe, a socket can be written without SIGPIPE.
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    throw Error(failing_ + errno_text(errno));
  input_.reset(ends[0]);
  const Fd theirs(ends[1]);
  // Ctrl-C must end it, even while the caller holds that signal back.
  if (const int code =
          spawn(arguments, {theirs.get(), output, errors_.get()}, Signals::unblocked, pid_))
    throw Error(failing_ + arguments[0] + " does not run: " + errno_text(code));
}

FedProgram::~FedProgram() {
  if (pid_ == 0) return;
  ::kill(pid_, SIGKILL);
  wait();
}

void FedProgram::feed(std::string_view bytes) {
  constexpr size_t kChunkBytes = 1 << 17;
  pending_ += bytes;
  if (pending_.size() >= kChunkBytes && !send_pending()) fail(wait());
}

void FedProgram::finish() {
  const bool is_sent = send_pending();
  if (const int status = wait(); status != 0 || !is_sent) fail(status);
}

bool FedProgram::send_pending() {
  for (std::string_view rest = pending_; !rest.empty();) {
    const ssize_t sent = ::send(input_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    rest.remove_prefix(static_cast<size_t>(std::max<ssize_t>(sent, 0)));
  }
  pending_.clear();
  return true;
}

int FedProgram::wait() {
  input_.reset();
  int status = -1;
  while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
  pid_ = 0;
  return status;
}

void FedProgram::fail(int status) const {
  std::string reason = last_line(contents_of(errors_));
  if (reason.empty()) {
    reason = WIFSIGNALED(status) ? "its helper was ended by " + signal_name(WTERMSIG(status))
                                 : "its helper process failed";
  }
  throw Error(failing_ + reason);
}

int spawn_apart(std::vector<std::string> arguments, const std::vector<int>& descriptors,
                pid_t& pid) {
  std::vector<int> all(kStandardError + 1, -1);
  all.insert(all.end(), descriptors.begin(), descriptors.end());
  return spawn(arguments, all, Signals::none_reach_it, pid);
}

void reap_if_ending(pid_t pid) {
  for (int attempt = 0; pid > 0 && attempt < 100 && ::waitpid(pid, nullptr, WNOHANG) == 0;
       ++attempt) {
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
}

}  // namespace gputape::os
