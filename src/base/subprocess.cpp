#include "base/subprocess.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/error.hpp"

namespace gputape {
namespace {

std::string contents_of(const Fd& file) {
  ::lseek(file.get(), 0, SEEK_SET);
  return read_all(file.get()).value_or("");
}

}  // namespace

Fd memory_file(std::string_view contents) {
  const Fd file(::memfd_create("gputape", MFD_CLOEXEC));
  const int failure = file ? write_all(file.get(), contents) : errno;
  if (failure != 0) throw Error("cannot make a file in memory: " + errno_text(failure));
  ::lseek(file.get(), 0, SEEK_SET);
  return duplicate_high(file.get());
}

std::vector<char*> argument_pointers(std::vector<std::string>& arguments) {
  std::vector<char*> pointers(arguments.size() + 1);
  for (size_t i = 0; i < arguments.size(); ++i) pointers[i] = arguments[i].data();
  return pointers;
}

ProgramResult run_program(std::vector<std::string> arguments, std::string_view input,
                          std::optional<Millis> limit_ms) {
  const Fd streams[] = {memory_file(input), memory_file(), memory_file()};
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  for (int fd = 0; fd < 3; ++fd) ::posix_spawn_file_actions_adddup2(&files, streams[fd].get(), fd);
  pid_t pid = 0;
  const int failure = ::posix_spawn(&pid, arguments[0].c_str(), &files, nullptr,
                                    argument_pointers(arguments).data(), environ);
  ::posix_spawn_file_actions_destroy(&files);
  if (failure != 0) throw Error("cannot run " + arguments[0] + ": " + errno_text(failure));

  ProgramResult result;
  const SteadyTime started = steady_now();
  int status = -1;
  while (!result.timed_out && ::waitpid(pid, &status, limit_ms ? WNOHANG : 0) == 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    result.timed_out = millis_between(started, steady_now()) > *limit_ms;
  }
  if (result.timed_out) ::kill(pid, SIGKILL);
  result.succeeded = status == 0;
  result.output = contents_of(streams[STDOUT_FILENO]);
  result.errors = contents_of(streams[STDERR_FILENO]);
  return result;
}

}  // namespace gputape
