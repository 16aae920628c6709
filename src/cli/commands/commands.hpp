#pragma once

// Each returns the exit code, and throws Error, UsageError or Help.

#include "cli/options/options.hpp"

namespace gputape::cli {

// From `check`, 1 means a broken limit and nothing else.
inline constexpr int kCannotCheck = 3;

int run(Arguments arguments);
int attach(Arguments arguments);
int record(Arguments arguments);
int top(Arguments arguments);
int serve(Arguments arguments);
int report(Arguments arguments);
int runs(Arguments arguments);
int usage(Arguments arguments);
int stacks(Arguments arguments);
int compare(Arguments arguments);
int check(Arguments arguments);
int status(Arguments arguments);
int doctor(Arguments arguments);
int demo(Arguments arguments);
int import_command(Arguments arguments);
int export_command(Arguments arguments);
int completion(Arguments arguments);

// For the scripts of `completion`. Prints what the last of these words can become: "files",
// "programs", or "words" and then each on a line.
int complete(Arguments words);

// For the recorder: kAlertsCommand.
int alerts(Arguments arguments);

}  // namespace gputape::cli
