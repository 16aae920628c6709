#pragma once

#include <map>

#include "base/time.hpp"

namespace gputape::cli {

// Bounds the connections of a server, which libevent 2.1 cannot do. One is ended by shutting its
// socket down; whoever owns it then sees the end and closes it.
class Connections {
 public:
  // Past the limit, the one that has gone longest without a request makes room.
  void note_accepted(int socket);
  void note_request(int socket);

  // Ends those whose request, or whose reading of the answer, drags on.
  void end_overdue();

 private:
  struct Known {
    std::uint64_t identity = 0;
    SteadyTime since;
  };

  void forget_closed();

  std::map<int, Known> known_;
};

}  // namespace gputape::cli
