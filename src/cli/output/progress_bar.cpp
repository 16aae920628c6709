#include "cli/output/progress_bar.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "os/files/fd.hpp"
#include "os/system/clock.hpp"
#include "os/terminal/terminal.hpp"

namespace gputape::cli {
namespace {

std::string filled_bar(double share) {
  constexpr size_t kCells = 24;
  const auto percent = static_cast<size_t>(100 * std::clamp(share, 0.0, 1.0));
  return fmt::format("{:3}% [{:<{}}] ", percent, std::string(percent * kCells / 100, '#'), kCells);
}

}  // namespace

void ProgressBar::show(std::optional<double> share, std::string_view text) {
  constexpr std::chrono::milliseconds kQuietFor{300};
  constexpr std::chrono::milliseconds kDrawEvery{100};
  const SteadyTime now = os::steady_now();
  if (!due_) due_ = now + kQuietFor;
  if (now < *due_) return;
  due_ = now + kDrawEvery;
  // From the background it would write over the shell's prompt.
  if (is_dumb_ || !os::is_terminal(os::kStandardError) || !os::is_in_foreground(os::kStandardError))
    return;
  is_shown_ = true;
  // A line that wraps could not be drawn over.
  const size_t columns = os::terminal_size(os::kStandardError).value_or(os::TerminalSize()).columns;
  const std::string line = fmt::format("gputape: {}{}", share ? filled_bar(*share) : "", text);
  os::write_all(os::kStandardError, fmt::format("\r{}\x1B[K", line.substr(0, columns - 1)));
}

void ProgressBar::erase() {
  if (std::exchange(is_shown_, false)) os::write_all(os::kStandardError, "\r\x1B[K");
  due_.reset();
}

}  // namespace gputape::cli
