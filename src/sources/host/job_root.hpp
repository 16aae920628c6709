#pragma once

#include <sys/types.h>

namespace gputape::sources {

// The first process of the job that this process on a GPU is part of: the launcher of a rank, or
// the program that started it as a worker. It can block.
pid_t job_root_of(pid_t pid);

}  // namespace gputape::sources
