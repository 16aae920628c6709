#pragma once

#include "client/ring.hpp"

namespace gputape::client {

// A ring that a recorder has been handed, and the socket that it was handed over.
struct Attachment {
  int socket = -1;
  std::uint64_t socket_inode = 0;
  Ring* ring = nullptr;
  bool is_busy = false;  // it has no ring because the recorder's queue is full
};

// It has no ring if nobody of this user listens there, or none can be made. It does not wait.
Attachment attach_to(std::string_view address);

void detach(const Attachment& attachment);

}  // namespace gputape::client
