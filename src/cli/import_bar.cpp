#include "cli/import_bar.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/fd.hpp"
#include "base/units.hpp"

namespace gputape::cli {
namespace {

std::string import_bar_text(const ImportProgress& progress) {
  constexpr size_t kCells = 24;
  const std::string rows = grouped_digits(static_cast<double>(progress.rows));
  if (progress.all_bytes.value_or(0) == 0) return fmt::format("gputape: rows read: {}", rows);
  // A log may grow while it is read.
  const size_t percent = std::min(progress.bytes, *progress.all_bytes) * 100 / *progress.all_bytes;
  return fmt::format("gputape: {:3}% [{:<{}}] {} rows", percent,
                     std::string(percent * kCells / 100, '#'), kCells, rows);
}

}  // namespace

void ImportBar::operator()(const ImportProgress& progress) {
  constexpr std::chrono::milliseconds kQuietFor{300};
  constexpr std::chrono::milliseconds kDrawEvery{100};
  if (progress.is_over) {
    if (is_shown_) write_all(STDERR_FILENO, "\r\x1B[K");
    *this = {};
    return;
  }
  const SteadyTime now = steady_now();
  if (!due_) due_ = now + kQuietFor;
  // In the background it would write over the shell's prompt.
  const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
  if (now < *due_ || (foreground > 0 && foreground != ::getpgrp())) return;
  due_ = now + kDrawEvery;
  is_shown_ = true;
  // A line that wraps could not be drawn over.
  winsize window{};
  ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  const size_t columns = window.ws_col > 0 ? window.ws_col : 80;
  write_all(STDERR_FILENO,
            fmt::format("\r{}\x1B[K", import_bar_text(progress).substr(0, columns - 1)));
}

}  // namespace gputape::cli
