#pragma once

#include <sys/stat.h>

#include <cstdint>

namespace gputape::client {

// A job may close descriptors that it does not own, and then get their numbers for its own files.
// This tells whether a number is still the same socket. It is 0 for anything but a socket.
inline std::uint64_t socket_inode(int fd) {
  struct stat status{};
  return fd >= 0 && ::fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

}  // namespace gputape::client
