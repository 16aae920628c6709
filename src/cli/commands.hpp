#pragma once

// Each returns the exit code, and throws Error or UsageError.

#include "cli/options.hpp"

namespace gputape::cli {

int run(Arguments arguments);
int report(Arguments arguments);
int status(Arguments arguments);
int doctor(Arguments arguments);
int demo(Arguments arguments);
int import_command(Arguments arguments);

}  // namespace gputape::cli
