// libgputape-hostfaults.so: preloaded, it gives a process a full or stalled disk, a stepped wall
// clock and trouble with others' memory, with no privilege and no effect on any other.
// docs/development/simulator.md has its switches.

// It would define open() and pread() in the headers.
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string_view>

namespace {

// Nothing here allocates, since an allocator may itself read the clock.
using Text = std::array<char, PATH_MAX>;

std::string_view link_target(const char* path, Text& text) {
  const ssize_t size = readlink(path, text.data(), text.size() - 1);
  return {text.data(), size > 0 ? static_cast<size_t>(size) : 0};
}

// A switch is a symbolic link, which is made and read in one step. Empty if it is off.
std::string_view switch_value(const char* name, Text& text) {
  const char* folder = std::getenv("GPUTAPE_SIM_SWITCHES");
  if (folder == nullptr) return {};
  const int errno_before = errno;
  Text path{};
  std::snprintf(path.data(), path.size(), "%s/%s", folder, name);
  const std::string_view value = link_target(path.data(), text);
  errno = errno_before;
  return value;
}

bool strikes(const char* name, std::string_view path, std::string_view ending) {
  Text value{};
  const std::string_view prefix = switch_value(name, value);
  return !prefix.empty() && path.starts_with(prefix) && path.ends_with(ending);
}

bool strikes(const char* name, int file, std::string_view ending = ".tape") {
  Text target{};
  if (switch_value(name, target).empty()) return false;
  std::array<char, 32> link{};
  std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", file);
  return strikes(name, link_target(link.data(), target), ending);
}

pid_t parent_of(pid_t pid) {
  Text text{};
  std::snprintf(text.data(), text.size(), "/proc/%d/stat", pid);
  const int file = openat(AT_FDCWD, text.data(), O_RDONLY | O_CLOEXEC);
  const bool is_read = read(file, text.data(), text.size() - 1) > 0;
  close(file);
  const char* name_end = is_read ? std::strrchr(text.data(), ')') : nullptr;
  return name_end == nullptr ? 0 : static_cast<pid_t>(std::strtol(name_end + 4, nullptr, 10));
}

// As Yama does, it notes each refusal: in the file "refusals" beside the switches.
bool yama_refuses(std::string_view path) {
  Text text{};
  const std::string_view scope = switch_value("ptrace-scope", text);
  if (scope.empty() || !path.starts_with("/proc/") || !path.ends_with("/mem")) return false;
  auto pid = static_cast<pid_t>(std::strtol(&path[6], nullptr, 10));
  if (pid == 0 || pid == getpid()) return false;
  while (scope == "1" && pid > 0 && pid != getpid()) pid = parent_of(pid);
  if (pid == getpid()) return false;
  std::snprintf(text.data(), text.size(), "%s/refusals", std::getenv("GPUTAPE_SIM_SWITCHES"));
  const int log = openat(AT_FDCWD, text.data(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  dprintf(log, "%.*s\n", static_cast<int>(path.size()), path.data());
  close(log);
  return true;
}

template <class Function>
Function* next_definition(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// The C library's own parameter names are reserved.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

ssize_t write(int file, const void* bytes, size_t size) {
  static auto* const next = next_definition<ssize_t(int, const void*, size_t)>("write");
  while (strikes("disk-stalled", file)) usleep(10'000);
  if (!strikes("disk-full", file)) return next(file, bytes, size);
  errno = ENOSPC;
  return -1;
}

int open(const char* path, int flags, ...) {
  static auto* const next = next_definition<int(const char*, int, ...)>("open");
  std::va_list more;
  va_start(more, flags);
  const bool has_mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  const mode_t mode = has_mode ? va_arg(more, mode_t) : 0;
  va_end(more);
  while (strikes("memory-open-stalled", path, "/mem")) usleep(10'000);
  if (!yama_refuses(path)) return next(path, flags, mode);
  errno = EACCES;
  return -1;
}

ssize_t pread(int file, void* bytes, size_t size, off_t offset) {
  static auto* const next = next_definition<ssize_t(int, void*, size_t, off_t)>("pread");
  while (strikes("memory-read-stalled", file, "/mem")) usleep(10'000);
  return next(file, bytes, size, offset);
}

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  static auto* const next = next_definition<int(clockid_t, timespec*)>("clock_gettime");
  const int result = next(clock, time);
  Text step_s{};
  if (result == 0 && clock == CLOCK_REALTIME && !switch_value("clock-step", step_s).empty()) {
    time->tv_sec += std::strtol(step_s.data(), nullptr, 10);
  }
  return result;
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
