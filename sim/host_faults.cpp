// libgputape-hostfaults.so: preloaded, it gives a process a full or stalled disk and a stepped wall
// clock, with no privilege and no effect on any other. docs/simulator.md has its switches.
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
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

bool strikes(const char* name, int file) {
  Text value{};
  const std::string_view prefix = switch_value(name, value);
  if (prefix.empty()) return false;
  std::array<char, 32> link{};
  std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", file);
  Text target{};
  const std::string_view path = link_target(link.data(), target);
  return path.starts_with(prefix) && path.ends_with(".tape");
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
