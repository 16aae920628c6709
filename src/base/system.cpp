#include "base/system.hpp"

#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <random>

#include "base/clock.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"

namespace gputape {
namespace {

double seconds_on(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

}  // namespace

std::optional<std::string> environment_value(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) return std::nullopt;
  return value;
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::filesystem::path own_executable() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

std::optional<std::filesystem::path> find_on_path(const std::string& name) {
  const std::string folders = environment_value("PATH").value_or("");
  for (const std::string_view folder : split(folders, ':')) {
    auto candidate = std::filesystem::path(folder) / name;
    std::error_code ignored;
    if (!folder.empty() && std::filesystem::is_regular_file(candidate, ignored) &&
        ::access(candidate.c_str(), X_OK) == 0) {
      return candidate;
    }
  }
  return std::nullopt;
}

void raise_open_file_limit() {
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
}

double process_cpu_s() { return seconds_on(CLOCK_PROCESS_CPUTIME_ID); }
double thread_cpu_s() { return seconds_on(CLOCK_THREAD_CPUTIME_ID); }

std::string random_hex(size_t digits) {
  // std::random_device would tie the executable to glibc 2.36.
  std::uint64_t entropy = 0;
  [[maybe_unused]] const ssize_t got = ::getrandom(&entropy, sizeof entropy, GRND_NONBLOCK);
  const auto now = static_cast<std::uint64_t>(steady_now().time_since_epoch().count());
  std::mt19937_64 source(entropy ^ now ^ (static_cast<std::uint64_t>(::getpid()) << 40));
  std::string text;
  while (text.size() < digits) text += "0123456789abcdef"[source() % 16];
  return text;
}

void tell(const std::string& text) {
  write_all(STDERR_FILENO, "gputape: " + printable(text) + "\n");
}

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

}  // namespace gputape
