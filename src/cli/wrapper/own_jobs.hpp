#pragma once

namespace gputape::cli {

// Lists this user's jobs on the GPUs, and gives the first process of the only one. Throws Error if
// there is none, and UsageError if there are several.
int only_own_job();

}  // namespace gputape::cli
