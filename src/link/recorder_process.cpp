#include "link/recorder_process.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "base/system.hpp"

namespace gputape {

pid_t spawn_apart(std::string command, int control, int tape, int listener) {
  std::string program = find_gputape_executable();
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    ::posix_spawn_file_actions_addopen(&files, stream, "/dev/null", O_RDWR, 0);
  }
  ::posix_spawn_file_actions_adddup2(&files, control, kControlDescriptor);
  ::posix_spawn_file_actions_adddup2(&files, tape >= 0 ? tape : STDIN_FILENO, kTapeDescriptor);
  ::posix_spawn_file_actions_adddup2(&files, listener >= 0 ? listener : STDIN_FILENO,
                                     kListenerDescriptor);

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t all;
  ::sigfillset(&all);
  ::posix_spawnattr_setsigmask(&attributes, &all);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

  char* const arguments[] = {program.data(), command.data(), nullptr};
  pid_t pid = 0;
  const int failure = ::posix_spawn(&pid, program.c_str(), &files, &attributes, arguments, environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (failure != 0)
    throw Error("cannot start the " + command.substr(2) + ": " + errno_text(failure));
  return pid;
}

namespace {

// A recorder that is stuck in the driver may never end, so the wait is short.
void reap(pid_t pid) {
  for (int attempt = 0; pid > 0 && attempt < 100 && ::waitpid(pid, nullptr, WNOHANG) == 0;
       ++attempt) {
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
}

}  // namespace

std::string find_gputape_executable() {
  namespace fs = std::filesystem;
  if (is_gputape_executable) return own_executable();
  Dl_info library{};
  ::dladdr(&is_gputape_executable, &library);
  std::error_code absent;
  fs::path folder = fs::canonical(library.dli_fname != nullptr ? library.dli_fname : "", absent);
  // As far up as lib/python3.11/site-packages/gputape/ is from bin/.
  for (int level = 0; level < 6 && folder.has_relative_path(); ++level) {
    folder = folder.parent_path();
    const fs::path candidate = folder / "bin/gputape";
    if (::access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  if (const auto on_path = find_on_path("gputape")) return *on_path;
  throw Error("cannot start the recorder: the gputape command is not on PATH");
}

RecorderProcess::RecorderProcess(RecordingRequest request, Millis wait_ms, Warn warn, int tape)
    : warn_(std::move(warn)) {
  const SteadyTime started = steady_now();
  spawn(request, tape);
  wait_for(ready_, wait_ms);
  if (ready_ || channel_.is_open()) return;
  reap(pid_);
  if (!refusal_.empty()) throw Error(refusal_);
  request.driver_failure = "the NVIDIA library crashed as it started; see whether nvidia-smi works";
  spawn(request, tape);
  wait_for(ready_, wait_ms - millis_between(started, steady_now()));
}

void RecorderProcess::let_go() {
  channel_ = Channel();
  done_ = true;
  reap(std::exchange(pid_, 0));
}

void RecorderProcess::spawn(const RecordingRequest& request, int tape) {
  auto [ours, theirs] = Channel::open_pair();
  const Fd high_tape = tape >= 0 ? duplicate_high(tape) : Fd();
  ours.send(begin_message(request));
  address_ = std::string(kAddressPrefix) + random_hex(24);
  const Fd listener = request.subject == Subject::machine ? Fd() : Channel::listen_at(address_);
  pid_ = spawn_apart(kRecorderCommand, theirs.descriptor(), high_tape.get(), listener.get());
  channel_ = std::move(ours);
}

void RecorderProcess::job_started(pid_t pid) const { channel_.send({"job", std::to_string(pid)}); }

void RecorderProcess::abandon() {
  channel_ = Channel();
  pid_ = 0;
  done_ = true;
}

void RecorderProcess::take_messages() {
  while (const auto message = channel_.receive(0)) take(*message);
  if (!channel_.is_open() && !done_ && !std::exchange(loss_reported_, true)) {
    warn_("the recorder was killed or has crashed, so the tape ends here");
  }
}

bool RecorderProcess::finish(const JobOutcome& outcome) {
  channel_.send(finish_message(outcome));
  wait_for(done_, 2000);
  if (!done_) take_messages();
  return done_ ? !disk_stalled_ : !channel_.is_open();
}

void RecorderProcess::wait_for(const bool& condition, Millis wait_ms) {
  const SteadyTime started = steady_now();
  Millis left_ms = wait_ms;
  while (!condition && channel_.is_open() && left_ms > 0) {
    if (const auto message = channel_.receive(left_ms)) take(*message);
    left_ms = wait_ms - millis_between(started, steady_now());
  }
}

void RecorderProcess::take(const Message& message) {
  const std::string& verb = message.front();
  ready_ |= verb == "ready";
  has_no_gpu_ |= verb == "no-gpu";
  disk_stalled_ |= verb == "stalled";
  done_ |= verb == "done" || disk_stalled_;
  if (verb == "warn") warn_(message.back());
  if (verb == "refused") refusal_ = message.back();
  if (verb == "tape") tape_path_ = message.back();
}

}  // namespace gputape
