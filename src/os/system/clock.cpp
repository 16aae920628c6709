#include "os/system/clock.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <array>
#include <ctime>

namespace gputape::os {
namespace {

double seconds_on(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

std::string calendar_text(Millis unix_ms, const char* pattern,
                          std::tm* (*convert)(const std::time_t*, std::tm*)) {
  const std::time_t seconds =
      std::chrono::floor<std::chrono::seconds>(std::chrono::milliseconds(unix_ms)).count();
  std::tm fields{};
  convert(&seconds, &fields);
  std::array<char, 128> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &fields)};
}

}  // namespace

Millis unix_now_ms() {
  const auto since_epoch = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(since_epoch).count();
}

std::string iso_utc(Millis unix_ms) {
  return fmt::format("{}.{:03}Z", calendar_text(unix_ms, "%Y-%m-%dT%H:%M:%S", ::gmtime_r),
                     (unix_ms % 1000 + 1000) % 1000);
}

std::string local_time(Millis unix_ms, const char* pattern) {
  return calendar_text(unix_ms, pattern, ::localtime_r);
}

double process_cpu_s() { return seconds_on(CLOCK_PROCESS_CPUTIME_ID); }
double thread_cpu_s() { return seconds_on(CLOCK_THREAD_CPUTIME_ID); }

double children_cpu_s() {
  rusage usage{};
  ::getrusage(RUSAGE_CHILDREN, &usage);
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

Millis local_offset_ms(Millis unix_ms) {
  const std::time_t seconds = unix_ms / 1000;
  std::tm fields{};
  ::tzset();
  ::localtime_r(&seconds, &fields);
  return Millis{fields.tm_gmtoff} * 1000;
}

}  // namespace gputape::os
