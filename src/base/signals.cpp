#include "base/signals.hpp"

#include <array>
#include <utility>

namespace gputape::inline base {

std::string signal_name(int number) {
  // glibc's sigabbrev_np is newer than the systems that clusters run.
  static constexpr std::array<std::pair<int, const char*>, 19> kNames{{{SIGHUP, "SIGHUP"},
                                                                       {SIGINT, "SIGINT"},
                                                                       {SIGQUIT, "SIGQUIT"},
                                                                       {SIGILL, "SIGILL"},
                                                                       {SIGTRAP, "SIGTRAP"},
                                                                       {SIGABRT, "SIGABRT"},
                                                                       {SIGBUS, "SIGBUS"},
                                                                       {SIGFPE, "SIGFPE"},
                                                                       {SIGKILL, "SIGKILL"},
                                                                       {SIGUSR1, "SIGUSR1"},
                                                                       {SIGSEGV, "SIGSEGV"},
                                                                       {SIGUSR2, "SIGUSR2"},
                                                                       {SIGPIPE, "SIGPIPE"},
                                                                       {SIGALRM, "SIGALRM"},
                                                                       {SIGTERM, "SIGTERM"},
                                                                       {SIGXCPU, "SIGXCPU"},
                                                                       {SIGXFSZ, "SIGXFSZ"},
                                                                       {SIGSYS, "SIGSYS"},
                                                                       {SIGPWR, "SIGPWR"}}};
  for (const auto& [known, name] : kNames) {
    if (known == number) return name;
  }
  return "signal " + std::to_string(number);
}

bool asks_to_stop(int signal) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGXCPU}) {
    if (signal == number) return true;
  }
  return false;
}

}  // namespace gputape::inline base
