#include "os/ipc/wakeup.hpp"

#include <sys/eventfd.h>

namespace gputape::os {

Wakeup::Wakeup() : counter_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

void Wakeup::wake() const { ::eventfd_write(counter_.get(), 1); }

void Wakeup::clear() const {
  eventfd_t count = 0;
  ::eventfd_read(counter_.get(), &count);
}

}  // namespace gputape::os
