#pragma once

#include <cstdint>
#include <string>

#include "os/files/fd.hpp"

namespace gputape::os {

struct TcpAddress {
  std::string host;
  int port = 0;
};

// Closed, with errno set, if it fails. Throws Error if the host is not known.
Fd listen_on(const TcpAddress& address);

// Where a socket is bound, in numbers.
TcpAddress address_of(int socket);

// Tells a socket from a later one of the same number. 0 if it is none.
std::uint64_t identity_of(int socket);

void send_without_delay(int socket);

// Whoever owns the socket then sees its end.
void shut_down(int socket);

}  // namespace gputape::os
