#pragma once

#include <vector>

#include "base/clock.hpp"
#include "base/fd.hpp"

namespace gputape {

// A nameless file in memory, holding `contents` and positioned at its start. Throws Error.
Fd memory_file(std::string_view contents = {});

struct ProgramResult {
  bool succeeded = false;
  bool timed_out = false;
  std::string output;
  std::string errors;
};

// Runs a program, given by its path, with `input` as its standard input. Past `limit_ms` it is
// killed and not waited for. Throws Error if it cannot be started.
ProgramResult run_program(std::vector<std::string> arguments, std::string_view input,
                          std::optional<Millis> limit_ms = std::nullopt);

// For exec: views into `arguments`, ending in null.
std::vector<char*> argument_pointers(std::vector<std::string>& arguments);

}  // namespace gputape
