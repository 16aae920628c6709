#pragma once

#include <vector>

#include "base/clock.hpp"
#include "base/fd.hpp"

namespace gputape {

// A verb and its arguments. No field holds a NUL.
using Message = std::vector<std::string>;

// One end of a connection between two processes. Sending never blocks, and is thread-safe.
class Channel {
 public:
  explicit Channel(Fd socket = {}) : socket_(std::move(socket)) {}

  // Both ends are closed on exec, and lie above the descriptors that a child is given.
  static std::pair<Channel, Channel> open_pair();

  void send(const Message& message) const;

  // Nothing if no message came in time, or if the other end is gone.
  std::optional<Message> receive(Millis wait_ms);

  bool is_open() const { return socket_ && !peer_gone_; }

  // For poll(), which passes over the -1 of a closed channel.
  int descriptor() const { return is_open() ? socket_.get() : -1; }

 private:
  Fd socket_;
  bool peer_gone_ = false;
};

}  // namespace gputape
