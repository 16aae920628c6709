#include "os/ipc/channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "client/socket_inode.hpp"
#include "os/process/self.hpp"

namespace gputape::os {
namespace {

// A message's bytes, with room for one descriptor.
struct Envelope {
  explicit Envelope(std::string& bytes) : body{bytes.data(), bytes.size()} {
    header.msg_iov = &body;
    header.msg_iovlen = 1;
    header.msg_control = attachment;
    header.msg_controllen = sizeof attachment;
  }

  iovec body;
  msghdr header{};
  alignas(cmsghdr) char attachment[CMSG_SPACE(sizeof(int))]{};
};

// A new socket on which `use` (bind or connect) has succeeded.
Fd socket_at(const std::string& address, int (*use)(int, const sockaddr*, socklen_t)) {
  sockaddr_un place{};
  place.sun_family = AF_UNIX;
  const size_t length = address.copy(place.sun_path + 1, sizeof place.sun_path - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  const Fd socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (use(socket.get(), reinterpret_cast<const sockaddr*>(&place), size) != 0) return {};
  return duplicate_high(socket.get());
}

// By getsockname or getpeername.
std::optional<std::string> abstract_name(int socket, int (*ask)(int, sockaddr*, socklen_t*)) {
  constexpr size_t kStart = offsetof(sockaddr_un, sun_path) + 1;
  sockaddr_un place{};
  socklen_t size = sizeof place;
  errno = 0;
  if (ask(socket, reinterpret_cast<sockaddr*>(&place), &size) != 0 || place.sun_family != AF_UNIX ||
      size <= kStart || place.sun_path[0] != 0)
    return std::nullopt;
  return std::string(place.sun_path + 1, size - kStart);
}

Channel if_own_user(Fd socket) {
  Channel channel(std::move(socket));
  return channel.peer() ? std::move(channel) : Channel();
}

}  // namespace

Channel::Channel(Fd socket)
    : socket_(std::move(socket)), inode_(client::socket_inode(socket_.get())) {}

Channel& Channel::operator=(Channel&& other) noexcept {
  std::swap(socket_, other.socket_);
  std::swap(inode_, other.inode_);
  std::swap(peer_gone_, other.peer_gone_);
  const Channel closed(std::move(other));
  return *this;
}

Channel::~Channel() {
  if (is_replaced()) socket_.release();
}

bool Channel::is_replaced() const { return client::socket_inode(socket_.get()) != inode_; }

std::pair<Channel, Channel> Channel::open_pair() {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
    throw Error("cannot open a socket pair: " + errno_text(errno));
  }
  const Fd first(ends[0]);
  const Fd second(ends[1]);
  return {Channel(duplicate_high(first.get())), Channel(duplicate_high(second.get()))};
}

size_t Channel::most_waiting() { return std::min<size_t>(SOMAXCONN, open_file_limit() / 4); }

Fd Channel::listen_at(const std::string& address) {
  Fd listener = socket_at(address, ::bind);
  return ::listen(listener.get(), static_cast<int>(most_waiting())) == 0 ? std::move(listener)
                                                                         : Fd();
}

Channel Channel::accept_from(const Fd& listener) {
  return if_own_user(Fd(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)));
}

Channel Channel::connect_to(const std::string& address) {
  return if_own_user(socket_at(address, ::connect));
}

bool Channel::is_listener(int fd) {
  // gVisor answers SO_ACCEPTCONN only for TCP.
  return abstract_name(fd, ::getsockname) && !abstract_name(fd, ::getpeername) && errno == ENOTCONN;
}

std::optional<pid_t> Channel::peer() const {
  ucred peer{};
  socklen_t size = sizeof peer;
  const bool is_known = ::getsockopt(socket_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
  if (!is_known || peer.uid != ::geteuid()) return std::nullopt;
  if (peer.pid != ::getpid()) return peer.pid;
  // Older gVisor gives the caller's own PID, so a process that marks puts its own in its address.
  const std::string name = abstract_name(socket_.get(), ::getpeername).value_or("");
  const auto parts = split(name, '@');
  return parts.size() == 2 ? parse_number<pid_t>(parts[1]).value_or(peer.pid) : peer.pid;
}

void Channel::send(const Packet& message, int attached) const {
  if (is_replaced()) return;
  std::string bytes = join(message, {"\0", 1});
  Envelope envelope(bytes);
  if (attached >= 0) {
    cmsghdr* control = CMSG_FIRSTHDR(&envelope.header);
    control->cmsg_len = CMSG_LEN(sizeof attached);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(control), &attached, sizeof attached);
  } else {
    envelope.header.msg_controllen = 0;
  }
  ::sendmsg(socket_.get(), &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL);
}

std::optional<Packet> Channel::receive(Millis wait_ms, Fd* attached) {
  pollfd waiting{descriptor(), POLLIN, 0};
  if (::poll(&waiting, 1, static_cast<int>(std::max<Millis>(wait_ms, 0))) <= 0) return {};
  if (is_replaced()) {
    peer_gone_ = true;
    return {};
  }
  ssize_t size = ::recv(socket_.get(), nullptr, 0, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);
  // A peer that left messages unread is reported once as a reset, ahead of what it had sent.
  if (size < 0 && errno == ECONNRESET) {
    size = ::recv(socket_.get(), nullptr, 0, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);
  }
  if (size <= 0) {
    peer_gone_ = true;
    return {};
  }
  std::string bytes(static_cast<size_t>(size), '\0');
  Envelope envelope(bytes);
  if (::recvmsg(socket_.get(), &envelope.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0) return {};
  if (const cmsghdr* control = CMSG_FIRSTHDR(&envelope.header)) {
    int received = -1;
    std::memcpy(&received, CMSG_DATA(control), sizeof received);
    Fd file(received);
    if (attached != nullptr) *attached = std::move(file);
  }
  const auto fields = split(bytes, '\0');
  return Packet(fields.begin(), fields.end());
}

}  // namespace gputape::os
