#include "os/terminal/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

namespace gputape::os {

bool is_terminal(int fd) { return ::isatty(fd) != 0; }

bool is_in_foreground(int fd) {
  const pid_t foreground = ::tcgetpgrp(fd);
  return foreground <= 0 || foreground == ::getpgrp();
}

std::optional<TerminalSize> terminal_size(int fd) {
  winsize size{};
  if (::ioctl(fd, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return TerminalSize{size.ws_row > 0 ? size.ws_row : TerminalSize().rows, size.ws_col};
}

}  // namespace gputape::os
