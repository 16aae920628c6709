#include "link/recorder_process.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "base/error.hpp"
#include "client/handshake.hpp"
#include "os/files/files.hpp"
#include "os/process/self.hpp"
#include "os/process/subprocess.hpp"
#include "os/system/clock.hpp"
#include "os/system/random.hpp"

namespace gputape::link {

pid_t spawn_hidden(const std::string& command, int control, int tape, int listener) {
  pid_t pid = 0;
  if (const int failure =
          os::spawn_apart({find_gputape_executable(), command}, {control, tape, listener}, pid))
    throw Error("cannot start the " + command.substr(2) + ": " + errno_text(failure));
  return pid;
}

std::string find_gputape_executable() {
  namespace fs = std::filesystem;
  if (is_gputape_executable) return os::own_executable();
  Dl_info library{};
  ::dladdr(&is_gputape_executable, &library);
  std::error_code absent;
  fs::path folder = fs::canonical(library.dli_fname != nullptr ? library.dli_fname : "", absent);
  // As far up as lib/python3.11/site-packages/gputape/ is from bin/.
  for (int level = 0; level < 6 && folder.has_relative_path(); ++level) {
    folder = folder.parent_path();
    const fs::path candidate = folder / "bin/gputape";
    if (os::may_run(candidate)) return candidate;
  }
  if (const auto on_path = os::find_on_path("gputape")) return *on_path;
  throw Error("cannot start the recorder: the gputape command is not on PATH");
}

RecorderProcess::RecorderProcess(RecordingRequest request, Millis wait_ms, Warn warn, int tape)
    : warn_(std::move(warn)),
      passes_own_files_(request.reads_stacks && request.target.kind == Target::Kind::process) {
  const SteadyTime started = os::steady_now();
  while (true) {
    spawn(request, tape);
    wait_for(ready_, wait_ms - millis_between(started, os::steady_now()));
    if (ready_ || channel_.is_open()) return;
    os::reap_if_ending(std::exchange(pid_, 0));
    if (is_refused_)
      throw Error("the gputape command is of another version than the library (" GPUTAPE_VERSION
                  "); install the same one");
    if (starting_vendors_.empty()) return;
    request.crashed_vendors.push_back(std::exchange(starting_vendors_, {}).back());
  }
}

void RecorderProcess::let_go() {
  channel_ = os::Channel();
  done_ = true;
  os::reap_if_ending(std::exchange(pid_, 0));
}

void RecorderProcess::spawn(const RecordingRequest& request, int tape) {
  auto [ours, theirs] = os::Channel::open_pair();
  const os::Fd high_tape = tape >= 0 ? os::duplicate_high(tape) : os::Fd();
  ours.send(begin_message(request));
  address_ = std::string(client::kAddressPrefix) + os::random_hex(24);
  const os::Fd listener = request.target.has_job() ? os::Channel::listen_at(address_) : os::Fd();
  pid_ = spawn_hidden(kRecorderCommand, theirs.descriptor(), high_tape.get(), listener.get());
  channel_ = std::move(ours);
  if (request.reads_stacks && request.target.kind == Target::Kind::child) opener_.emplace();
}

void RecorderProcess::job_started(pid_t pid) const {
  const os::Channel own_files = passes_own_files_ ? pass_own_files() : os::Channel();
  channel_.send(Message("job").with("pid", pid), own_files.descriptor());
}

void RecorderProcess::note(std::string_view kind, std::string_view text) const {
  channel_.send(Message("note").with("kind", kind).with("text", text));
}

void RecorderProcess::abandon() {
  channel_ = os::Channel();
  pid_ = 0;
  done_ = true;
}

void RecorderProcess::take_messages() {
  while (receive(0)) continue;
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
  const SteadyTime started = os::steady_now();
  Millis left_ms = wait_ms;
  while (!condition && channel_.is_open() && left_ms > 0) {
    receive(left_ms);
    left_ms = wait_ms - millis_between(started, os::steady_now());
  }
}

bool RecorderProcess::receive(Millis wait_ms) {
  os::Fd attached;
  const auto packet = channel_.receive(wait_ms, &attached);
  if (!packet) return false;
  const Message message(*packet);
  if (message.verb() == "open" && opener_)
    opener_->answer(message.number<pid_t>("pid").value_or(0), os::Channel(std::move(attached)));
  take(message);
  return true;
}

void RecorderProcess::take(const Message& message) {
  const std::string_view verb = message.verb();
  ready_ |= verb == "ready";
  has_no_gpu_ |= verb == "no-gpu";
  disk_stalled_ |= verb == "stalled";
  done_ |= verb == "done" || disk_stalled_;
  is_refused_ |= verb == "refused";
  if (verb == "warn") warn_(message.text("text").value_or(""));
  if (verb == "warn" && on_warning_) on_warning_(message);
  if (verb == "tape") tape_path_ = message.text("path").value_or("");
  if (verb == "starting") starting_vendors_.push_back(message.text("vendor").value_or(""));
  if (verb == "started") std::erase(starting_vendors_, message.text("vendor"));
}

}  // namespace gputape::link
