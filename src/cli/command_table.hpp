#pragma once

#include <string_view>

#include "cli/options/options.hpp"

namespace gputape::cli {

struct Command {
  std::string_view name;
  int (*perform)(Arguments);
  std::string_view purpose;
  std::string_view examples;  // a line each
};

std::span<const Command> commands();

// Null if there is none.
const Command* command_named(std::string_view name);

}  // namespace gputape::cli
