#include "os/job/signal_relay.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include "base/signals.hpp"
#include "os/job/late_signals.hpp"
#include "os/process/signals.hpp"
#include "os/system/clock.hpp"

namespace gputape::os {
namespace {

// A closed pipe or a size limit is to fail a write of gputape's, not to end it.
sigset_t with_write_signals(sigset_t mask) {
  ::sigaddset(&mask, SIGPIPE);
  ::sigaddset(&mask, SIGXFSZ);
  return mask;
}

}  // namespace

SignalRelay::SignalRelay(const char* command_in_argv)
    // The kernel would reap the job itself, and its exit code with it.
    : ignored_children_(std::signal(SIGCHLD, SIG_DFL) == SIG_IGN), witness_(command_in_argv) {
  const sigset_t writes = with_write_signals({});
  ::sigprocmask(SIG_BLOCK, &writes, &mask_before_);
}

void SignalRelay::begin() {
  sigset_t all;
  ::sigfillset(&all);
  arrivals_.reset(::signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK));
  if (arrivals_) ::sigprocmask(SIG_SETMASK, &all, nullptr);
}

void SignalRelay::restore_for_job() const {
  if (ignored_children_) std::signal(SIGCHLD, SIG_IGN);
  ::sigprocmask(SIG_SETMASK, &mask_before_, nullptr);
}

void SignalRelay::pass_on_to(pid_t job) {
  signalfd_siginfo arrival{};
  while (::read(arrivals_.get(), &arrival, sizeof arrival) == sizeof arrival) {
    const auto number = static_cast<int>(arrival.ssi_signo);
    const auto sender = static_cast<pid_t>(arrival.ssi_pid);
    if (number == SIGCHLD || sender == ::getpid() || sender == witness_.pid()) continue;
    const bool job_has_it = has_reached_group(number, sender) && ::getpgid(job) == ::getpgrp();
    // What the job sends to its parent is not for itself.
    if (!job_has_it && sender != job && job != 0) ::kill(job, number);
    if (sender != job && asks_to_stop(number) && !is_ignored(number))
      last_stop_ = {number, steady_now()};
  }
}

std::optional<int> SignalRelay::stop_signal() const {
  // A job may save a checkpoint before it goes.
  constexpr Millis kLongestShutdownMs = 180'000;
  if (!last_stop_ || millis_between(last_stop_->second, steady_now()) > kLongestShutdownMs)
    return std::nullopt;
  return last_stop_->first;
}

bool SignalRelay::has_reached_group(int number, pid_t sender) {
  // Two of a kind in quick succession can reach the witness as one.
  constexpr Millis kMergedWithinMs = 100;
  const auto last = last_witnessed_.find(number);
  const bool may_have_merged = last != last_witnessed_.end() && last->second.first == sender &&
                               millis_between(last->second.second, steady_now()) < kMergedWithinMs;
  if (!witness_.also_got(number, sender)) return may_have_merged;
  last_witnessed_[number] = {sender, steady_now()};
  return true;
}

void SignalRelay::stop_like(pid_t job, int number) {
  // The stop that the wrapper was sent along with the job must not be read again afterwards.
  pass_on_to(job);
  witness_.wake_wrapper_with(job);
  raise_with_default_action(number);
  witness_.wake_wrapper_with(0);
}

void SignalRelay::end(const ChildExit& outcome) {
  witness_.dismiss();
  signalfd_siginfo arrival{};
  while (::read(arrivals_.get(), &arrival, sizeof arrival) == sizeof arrival) continue;
  keep_outcome_through_signals(outcome);
  sigset_t mask = with_write_signals(mask_before_);
  ::sigdelset(&mask, SIGALRM);
  ::sigprocmask(SIG_SETMASK, &mask, nullptr);
}

}  // namespace gputape::os
