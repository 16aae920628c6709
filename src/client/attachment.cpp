#include "client/attachment.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>

#include "client/handshake.hpp"
#include "client/socket_inode.hpp"

namespace gputape::client {
namespace {

// For a kernel that does not tell the recorder who has connected.
void name_after_process(int socket) {
  sockaddr_un place{};
  place.sun_family = AF_UNIX;
  const int length =
      std::snprintf(place.sun_path + 1, sizeof place.sun_path - 1, "gputape-marks-%llu@%d",
                    static_cast<unsigned long long>(socket_inode(socket)), ::getpid());
  const auto size = offsetof(sockaddr_un, sun_path) + 1 + static_cast<size_t>(length);
  // Without a name, it connects all the same.
  [[maybe_unused]] const int failure =
      ::bind(socket, reinterpret_cast<const sockaddr*>(&place), static_cast<socklen_t>(size));
}

// It lies above the descriptors that a job may count on being free. -1 on failure.
int connect_to(std::string_view address, bool& is_busy) {
  sockaddr_un place{};
  place.sun_family = AF_UNIX;
  if (address.size() >= sizeof place.sun_path) return -1;
  std::memcpy(place.sun_path + 1, address.data(), address.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + address.size());
  const int socket = ::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (socket < 0) return -1;
  name_after_process(socket);
  ucred peer{};
  socklen_t peer_size = sizeof peer;
  const bool is_connected = ::connect(socket, reinterpret_cast<const sockaddr*>(&place), size) == 0;
  is_busy = !is_connected && errno == EAGAIN;
  const bool is_own = is_connected &&
                      ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) == 0 &&
                      peer.uid == ::geteuid();
  const int high = is_own ? ::fcntl(socket, F_DUPFD_CLOEXEC, 10) : -1;
  ::close(socket);
  return high;
}

// Sealed, so that no process can shrink it under another. -1 on failure.
int make_ring_file() {
  // Going past this limit would kill the process.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(Ring))
    return -1;
  const int file = ::memfd_create("gputape", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (file < 0) return -1;
  if (::ftruncate(file, sizeof(Ring)) != 0) {
    ::close(file);
    return -1;
  }
  ::fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
  return file;
}

void say_hello(int socket, int ring_file) {
  iovec body{const_cast<char*>(kHello.data()), kHello.size()};
  alignas(cmsghdr) char room[CMSG_SPACE(sizeof ring_file)]{};
  const msghdr message{.msg_name = nullptr,
                       .msg_namelen = 0,
                       .msg_iov = &body,
                       .msg_iovlen = 1,
                       .msg_control = room,
                       .msg_controllen = sizeof room,
                       .msg_flags = 0};
  cmsghdr* control = CMSG_FIRSTHDR(&message);
  control->cmsg_len = CMSG_LEN(sizeof ring_file);
  control->cmsg_level = SOL_SOCKET;
  control->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(control), &ring_file, sizeof ring_file);
  ::sendmsg(socket, &message, MSG_NOSIGNAL);
}

}  // namespace

Attachment attach_to(std::string_view address) {
  bool is_busy = false;
  const int socket = connect_to(address, is_busy);
  if (socket < 0) return {.is_busy = is_busy};
  const int file = make_ring_file();
  void* memory = ::mmap(nullptr, sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory != MAP_FAILED) {
    say_hello(socket, file);
  } else {
    ::send(socket, kNoRing.data(), kNoRing.size(), MSG_NOSIGNAL);
    ::close(socket);
  }
  if (file >= 0) ::close(file);
  if (memory == MAP_FAILED) return {};
  return {socket, socket_inode(socket), static_cast<Ring*>(memory)};
}

void detach(const Attachment& attachment) {
  if (attachment.ring == nullptr) return;
  if (socket_inode(attachment.socket) == attachment.socket_inode) ::close(attachment.socket);
  ::munmap(attachment.ring, sizeof(Ring));
}

}  // namespace gputape::client
