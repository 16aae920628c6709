#include "link/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace gputape {

std::pair<Channel, Channel> Channel::open_pair() {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
    throw Error("cannot open a socket pair: " + errno_text(errno));
  }
  const Fd first(ends[0]);
  const Fd second(ends[1]);
  return {Channel(duplicate_high(first.get())), Channel(duplicate_high(second.get()))};
}

void Channel::send(const Message& message) const {
  const std::string bytes = join(message, {"\0", 1});
  ::send(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

std::optional<Message> Channel::receive(Millis wait_ms) {
  pollfd waiting{descriptor(), POLLIN, 0};
  if (::poll(&waiting, 1, static_cast<int>(std::max<Millis>(wait_ms, 0))) <= 0) return {};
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
  ::recv(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
  const auto fields = split(bytes, '\0');
  return Message(fields.begin(), fields.end());
}

}  // namespace gputape
