#include "base/clock.hpp"

#include <fmt/format.h>

#include <array>
#include <ctime>

namespace gputape {
namespace {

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

}  // namespace gputape
