#include "cli/server/connections.hpp"

#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>

namespace gputape::cli {
namespace {

constexpr size_t kMostConnections = 64;
constexpr Millis kLongestExchangeMs = 60'000;

ino_t inode_of(int socket) {
  struct stat status{};
  return ::fstat(socket, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

}  // namespace

void Connections::note_accepted(int socket) {
  known_[socket] = {inode_of(socket), steady_now()};
  if (known_.size() > kMostConnections) forget_closed();
  if (known_.size() <= kMostConnections) return;
  const auto idlest = std::min_element(
      known_.begin(), known_.end(),
      [](const auto& a, const auto& b) { return a.second.since < b.second.since; });
  ::shutdown(idlest->first, SHUT_RDWR);
  known_.erase(idlest);
}

void Connections::note_request(int socket) {
  if (const auto found = known_.find(socket); found != known_.end())
    found->second.since = steady_now();
}

void Connections::end_overdue() {
  forget_closed();
  for (const auto& [socket, known] : known_) {
    if (millis_between(known.since, steady_now()) > kLongestExchangeMs)
      ::shutdown(socket, SHUT_RDWR);
  }
}

void Connections::forget_closed() {
  std::erase_if(known_,
                [](const auto& entry) { return inode_of(entry.first) != entry.second.inode; });
}

}  // namespace gputape::cli
