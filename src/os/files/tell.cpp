#include "os/files/tell.hpp"

#include <fcntl.h>

#include <csignal>

#include "base/text.hpp"
#include "os/files/fd.hpp"

namespace gputape::os {
namespace {

// If standard error is closed, the next file that the job opens gets its number. An inherited or
// redirected stream is never closed on exec, and Python's files always are.
bool has_standard_error() { return ::fcntl(kStandardError, F_GETFD) == 0; }
const bool had_standard_error = has_standard_error();

}  // namespace

void tell(const std::string& text) {
  write_all(kStandardError, "gputape: " + printable(text) + "\n");
}

void tell_in_job(const std::string& text) {
  if (!had_standard_error || !has_standard_error()) return;
  sigset_t of_writes;
  sigset_t mask_before;
  sigset_t pending_before;
  ::sigemptyset(&of_writes);
  ::sigpending(&pending_before);
  for (const int number : {SIGPIPE, SIGXFSZ}) {
    if (::sigismember(&pending_before, number) == 0) ::sigaddset(&of_writes, number);
  }
  ::pthread_sigmask(SIG_BLOCK, &of_writes, &mask_before);
  tell(text);
  const timespec at_once{};
  ::sigtimedwait(&of_writes, nullptr, &at_once);
  ::pthread_sigmask(SIG_SETMASK, &mask_before, nullptr);
}

}  // namespace gputape::os
