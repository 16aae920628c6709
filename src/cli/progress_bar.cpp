#include "cli/progress_bar.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/fd.hpp"

namespace gputape::cli {
namespace {

std::string filled_bar(double share) {
  constexpr size_t kCells = 24;
  const auto percent = static_cast<size_t>(100 * std::clamp(share, 0.0, 1.0));
  return fmt::format("{:3}% [{:<{}}] ", percent, std::string(percent * kCells / 100, '#'), kCells);
}

// From the background it would write over the shell's prompt.
bool may_draw_progress() {
  const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
  return ::isatty(STDERR_FILENO) != 0 && (foreground <= 0 || foreground == ::getpgrp());
}

}  // namespace

void ProgressBar::show(std::optional<double> share, std::string_view text) {
  constexpr std::chrono::milliseconds kQuietFor{300};
  constexpr std::chrono::milliseconds kDrawEvery{100};
  const SteadyTime now = steady_now();
  if (!due_) due_ = now + kQuietFor;
  if (now < *due_) return;
  due_ = now + kDrawEvery;
  if (is_dumb_ || !may_draw_progress()) return;
  is_shown_ = true;
  // A line that wraps could not be drawn over.
  winsize window{};
  ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  const size_t columns = window.ws_col > 0 ? window.ws_col : 80;
  const std::string line = fmt::format("gputape: {}{}", share ? filled_bar(*share) : "", text);
  write_all(STDERR_FILENO, fmt::format("\r{}\x1B[K", line.substr(0, columns - 1)));
}

void ProgressBar::erase() {
  if (std::exchange(is_shown_, false)) write_all(STDERR_FILENO, "\r\x1B[K");
  due_.reset();
}

}  // namespace gputape::cli
