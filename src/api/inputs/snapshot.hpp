#pragma once

#include <functional>

#include "analysis/tapes/tape_set.hpp"

namespace gputape::api {

// A recording in memory of the GPUs as they are now, which lasts as long as `meanwhile`. It goes
// through a recorder, so that a driver that hangs cannot take this process with it.
analysis::TapeSet snapshot(const std::optional<std::string>& gpus,
                           const std::function<void()>& meanwhile);

}  // namespace gputape::api
