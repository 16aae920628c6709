#include "os/job/witness.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/process/proc.hpp"

namespace gputape::os {
namespace {

// Slurm and systemd signal a job's processes one after another, not as a group.
constexpr long kWaitForSignalNs = 30'000'000;

// `pkill gputape` must reach the wrapper alone, to be passed on, and `pkill -f train.py` all three.
void disguise(const char* command_in_argv) {
  ::prctl(PR_SET_NAME, "signal-witness");
  ::prctl(PR_SET_DUMPABLE, 0);
  char* const title = program_invocation_name;
  const size_t room = command_in_argv != nullptr ? static_cast<size_t>(command_in_argv - title) - 1
                                                 : std::strlen(title);
  const std::string_view name = "witness:";
  std::fill_n(title, room, ' ');
  name.copy(title, room);
}

bool receives(int number, pid_t sender) {
  sigset_t only;
  ::sigemptyset(&only);
  ::sigaddset(&only, number);
  const timespec patience{0, kWaitForSignalNs};
  siginfo_t received{};
  while (::sigtimedwait(&only, &received, &patience) == number) {
    if (received.si_pid == sender) return true;
  }
  return false;
}

[[noreturn]] void serve(Channel& wrapper, pid_t wrapper_pid) {
  pid_t stopped_job = 0;
  while (wrapper.is_open()) {
    const auto message = wrapper.receive(stopped_job != 0 ? 100 : 3'600'000);
    const auto number = [&](size_t i) { return parse_number<int>(message->at(i)).value_or(0); };
    if (!message) {
      if (stopped_job == 0 || !wrapper.is_open()) continue;
      const auto stat = read_stat(stopped_job);
      if (stat && !stat->stopped) ::kill(wrapper_pid, SIGCONT);
    } else if (message->front() == "watch") {
      stopped_job = number(1);
    } else {
      wrapper.send({message->at(1), receives(number(2), number(3)) ? "yes" : "no"});
    }
  }
  ::_exit(0);
}

}  // namespace

Witness::Witness(const char* command_in_argv) {
  std::pair<Channel, Channel> ends;
  try {
    ends = Channel::open_pair();
  } catch (const Error&) {
    return;
  }
  const pid_t wrapper_pid = ::getpid();
  pid_ = ::fork();
  if (pid_ == 0) {
    sigset_t all;
    ::sigfillset(&all);
    ::sigprocmask(SIG_SETMASK, &all, nullptr);
    disguise(command_in_argv);
    close_descriptors(0, {ends.second.descriptor()});
    serve(ends.second, wrapper_pid);
  }
  if (pid_ > 0) channel_ = std::move(ends.first);
}

bool Witness::also_got(int number, pid_t sender) {
  if (!channel_.is_open()) return false;
  // It may have been stopped with its group, and the wrapper alone continued.
  if (number == SIGCONT) ::kill(pid_, SIGCONT);
  const std::string question = std::to_string(++questions_);
  channel_.send({"got", question, std::to_string(number), std::to_string(sender)});
  // An answer to an earlier question can come late.
  while (const auto answer = channel_.receive(1000)) {
    if (answer->front() == question) return answer->back() == "yes";
  }
  return false;
}

void Witness::wake_wrapper_with(pid_t job) const { channel_.send({"watch", std::to_string(job)}); }

void Witness::dismiss() {
  // Once it is reaped, its number can be another process's.
  if (pid_ > 0 && ::waitpid(pid_, nullptr, WNOHANG) == 0) {
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }
  channel_ = Channel();
  pid_ = -1;
}

}  // namespace gputape::os
