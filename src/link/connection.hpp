#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "link/board.hpp"
#include "link/mark_ring.hpp"
#include "os/ipc/channel.hpp"
#include "os/ipc/shared_memory.hpp"

namespace gputape {

// A marking process's end of its link to one recorder. Thread-safe, apart from ring().
class Connection {
 public:
  // Null if nobody listens there. It does not wait for the recorder.
  static std::shared_ptr<Connection> open(const std::string& address);

  const std::string& address() const { return address_; }
  MarkRing& ring() const { return *ring_.as<MarkRing>(); }

  // Null once the recorder has gone, or if it is of another version. The first call waits for it,
  // up to 1 s.
  const Board* board();

  // Has the recorder take a sample and write out all that it has. Waits up to 1 s, and gives the
  // tape's path; empty if there was no answer.
  std::string sync();

  // The last path that sync() gave.
  std::string known_path();

  // When the tape began, even if the recorder has gone; nothing if it never answered.
  std::optional<SteadyTime> origin();

  // For an owner that has stopped the recorder, and knows where its tape ended up.
  void close(const std::string& path);

  // For a forked child, in which the lock may be held for good.
  void abandon();

 private:
  void take(const Message& message, const Fd& attached);
  void wait_for(const std::function<bool()>& condition);

  std::string address_;
  SharedMemory ring_;
  std::mutex mutex_;
  Channel channel_;
  SharedMemory board_;
  bool is_abandoned_ = false;
  bool has_waited_ = false;
  int syncs_asked_ = 0;
  int syncs_answered_ = 0;
  std::string path_;
};

// The addresses in GPUTAPE_RECORDER, the innermost recorder last.
std::vector<std::string> recorder_addresses();
void set_recorder_addresses(const std::vector<std::string>& addresses);

}  // namespace gputape
