#pragma once

#include <cstddef>
#include <functional>

namespace gputape::os {

// Calls `work` with each number below `count`, on several cores if there are many. The first
// exception is thrown again once all is over.
void in_parallel(size_t count, const std::function<void(size_t)>& work);

}  // namespace gputape::os
