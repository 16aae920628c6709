#include "os/process/signals.hpp"

#include <fcntl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <atomic>

#include "base/error.hpp"
#include "os/files/files.hpp"

namespace gputape::os {
namespace {

constexpr std::array kEndingSignals{SIGINT, SIGTERM, SIGHUP};

// For the handler of EndInputOnSignal to find.
std::atomic<int> input_fd = -1;
std::atomic<int> nothing_fd = -1;
std::atomic<int> caught_signal = 0;

sighandler_t handler_of(int number) {
  struct sigaction action{};
  ::sigaction(number, nullptr, &action);
  return action.sa_handler;
}

}  // namespace

StopSignals::StopSignals(std::initializer_list<int> others) {
  sigset_t taken;
  ::sigemptyset(&taken);
  // A script's `command &` ignores SIGINT, and its `kill -INT` still means to end it.
  for (const int number : {SIGINT, SIGTERM, SIGQUIT}) ::sigaddset(&taken, number);
  for (const int number : others) ::sigaddset(&taken, number);
  if (!is_ignored(SIGHUP)) ::sigaddset(&taken, SIGHUP);
  signals_ = Fd(::signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals_) throw Error("cannot watch for signals: " + errno_text(errno));
  ::sigprocmask(SIG_BLOCK, &taken, nullptr);
}

std::optional<int> StopSignals::take() const {
  signalfd_siginfo signal{};
  if (::read(signals_.get(), &signal, sizeof signal) != sizeof signal) return std::nullopt;
  return static_cast<int>(signal.ssi_signo);
}

DeferredEnd::DeferredEnd(bool is_wanted) {
  ::sigemptyset(&held_);
  for (const int number : kEndingSignals) {
    if (is_wanted && handler_of(number) == SIG_DFL) ::sigaddset(&held_, number);
  }
  ::pthread_sigmask(SIG_BLOCK, &held_, nullptr);
}

DeferredEnd::~DeferredEnd() { ::pthread_sigmask(SIG_UNBLOCK, &held_, nullptr); }

bool DeferredEnd::is_pending() const {
  sigset_t pending;
  ::sigpending(&pending);
  ::sigandset(&pending, &pending, &held_);
  return ::sigisemptyset(&pending) == 0;
}

EndInputOnSignal::EndInputOnSignal(int input) : nothing_(open_to_read("/dev/null")) {
  const auto status = file_status(input);
  if (!nothing_ || !status || status->is_regular) return;
  input_fd = input;
  nothing_fd = nothing_.get();
  for (const int number : kEndingSignals) {
    if (handler_of(number) != SIG_DFL) continue;
    struct sigaction action{};
    action.sa_handler = [](int caught) {
      caught_signal = caught;
      ::dup2(nothing_fd, input_fd);
    };
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    ::sigaction(number, &action, nullptr);
  }
}

void EndInputOnSignal::pass_on() {
  if (caught_signal != 0) ::raise(caught_signal);
}

bool is_ignored(int number) { return handler_of(number) == SIG_IGN; }

void ignore_broken_pipes() { std::signal(SIGPIPE, SIG_IGN); }

void raise_with_default_action(int number) {
  const auto handler = std::signal(number, SIG_DFL);
  sigset_t only;
  sigset_t before;
  ::sigemptyset(&only);
  ::sigaddset(&only, number);
  std::raise(number);
  ::sigprocmask(SIG_UNBLOCK, &only, &before);
  ::sigprocmask(SIG_SETMASK, &before, nullptr);
  if (handler != SIG_ERR) std::signal(number, handler);
}

}  // namespace gputape::os
