#pragma once

#include <functional>

namespace gputape::os {

// Starts a thread that nothing waits for. It takes no signal, whatever its caller does later, and
// an exception only ends it. False if the limits allow none.
bool start_spare_thread(std::function<void()> work);

}  // namespace gputape::os
