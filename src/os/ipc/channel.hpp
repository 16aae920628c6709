#pragma once

#include <sys/types.h>

#include <vector>

#include "base/time.hpp"
#include "os/files/fd.hpp"

namespace gputape::os {

// The fields of one message. None holds a NUL.
using Packet = std::vector<std::string>;

// One end of a connection between two processes of one user. Sending never blocks, and is
// thread-safe. Its socket is closed on exec, and lies above the descriptors that a child is given.
// If the job around it closes that descriptor and uses the number again, it is left alone.
class Channel {
 public:
  explicit Channel(Fd socket = {});
  Channel(Channel&& other) noexcept = default;
  Channel& operator=(Channel&& other) noexcept;
  ~Channel();

  static std::pair<Channel, Channel> open_pair();

  // Addresses are abstract, so nothing is left on a disk. These three are closed on failure, and
  // none of them waits.
  static Fd listen_at(const std::string& address);
  static Channel accept_from(const Fd& listener);
  static Channel connect_to(const std::string& address);

  // How many connections may wait to be accepted. Each may have sent a descriptor, and once a user
  // has more of those in flight than a process may have files, that process can send none.
  static size_t most_waiting();

  static bool is_listener(int fd);

  void send(const Packet& message, int attached = -1) const;

  // Nothing if no message came in time, or if the other end is gone.
  std::optional<Packet> receive(Millis wait_ms, Fd* attached = nullptr);

  bool is_open() const { return socket_ && !peer_gone_; }

  // For poll(), which passes over the -1 of a closed channel.
  int descriptor() const { return is_open() ? socket_.get() : -1; }

  // Nothing if the other end is another user's.
  std::optional<pid_t> peer() const;

 private:
  bool is_replaced() const;

  Fd socket_;
  std::uint64_t inode_ = 0;
  bool peer_gone_ = false;
};

}  // namespace gputape::os
