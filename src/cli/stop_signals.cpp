#include "cli/stop_signals.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

#include "base/error.hpp"

namespace gputape::cli {

StopSignals::StopSignals(std::initializer_list<int> others) {
  sigset_t taken;
  ::sigemptyset(&taken);
  // A script's `command &` ignores SIGINT, and its `kill -INT` still means to end it.
  for (const int number : {SIGINT, SIGTERM, SIGQUIT}) ::sigaddset(&taken, number);
  for (const int number : others) ::sigaddset(&taken, number);
  struct sigaction on_hangup{};
  ::sigaction(SIGHUP, nullptr, &on_hangup);
  if (on_hangup.sa_handler != SIG_IGN) ::sigaddset(&taken, SIGHUP);
  signals_ = Fd(::signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals_) throw Error("cannot watch for signals: " + errno_text(errno));
  ::sigprocmask(SIG_BLOCK, &taken, nullptr);
}

std::optional<int> StopSignals::take() const {
  signalfd_siginfo signal{};
  if (::read(signals_.get(), &signal, sizeof signal) != sizeof signal) return std::nullopt;
  return static_cast<int>(signal.ssi_signo);
}

}  // namespace gputape::cli
