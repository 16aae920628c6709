#include "os/job/late_signals.hpp"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "os/files/output_file.hpp"
#include "os/process/signals.hpp"

namespace gputape::os {
namespace {

constexpr unsigned kGraceS = 2;

ChildExit kept_outcome;
std::atomic<bool> is_in_grace = false;

void on_late_signal(int number) {
  if (!is_in_grace.exchange(true)) {
    ::alarm(kGraceS);
    return;
  }
  if (number != SIGALRM) return;
  OutputFile::discard_unfinished();
  // What it is stuck on may be this very stream.
  if (pollfd errors{kStandardError, POLLOUT, 0}; ::poll(&errors, 1, 0) == 1) {
    write_all(kStandardError,
              "gputape: told to stop before the summary and its files were written; "
              "`gputape report` makes them from the tape\n");
  }
  ::_exit(end_like(kept_outcome));
}

}  // namespace

void keep_outcome_through_signals(const ChildExit& outcome) {
  kept_outcome = outcome;
  struct sigaction action{};
  action.sa_handler = on_late_signal;
  action.sa_flags = SA_RESTART;
  const auto handle = [&](int number) {
    if (number == SIGALRM || !is_ignored(number)) ::sigaction(number, &action, nullptr);
  };
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU})
    handle(number);
  for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) handle(number);
}

}  // namespace gputape::os
