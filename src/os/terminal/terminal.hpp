#pragma once

#include <optional>

namespace gputape::os {

bool is_terminal(int fd);

// False if that is this process's terminal, and its shell has put it in the background.
bool is_in_foreground(int fd);

struct TerminalSize {
  size_t rows = 24;
  size_t columns = 80;
};

std::optional<TerminalSize> terminal_size(int fd);

}  // namespace gputape::os
