#include "cli/server/connections.hpp"

#include <algorithm>

#include "os/ipc/tcp.hpp"
#include "os/system/clock.hpp"

namespace gputape::cli {
namespace {

constexpr size_t kMostConnections = 64;
constexpr Millis kLongestExchangeMs = 60'000;

}  // namespace

void Connections::note_accepted(int socket) {
  known_[socket] = {os::identity_of(socket), os::steady_now()};
  if (known_.size() > kMostConnections) forget_closed();
  if (known_.size() <= kMostConnections) return;
  const auto idlest = std::min_element(
      known_.begin(), known_.end(),
      [](const auto& a, const auto& b) { return a.second.since < b.second.since; });
  os::shut_down(idlest->first);
  known_.erase(idlest);
}

void Connections::note_request(int socket) {
  if (const auto found = known_.find(socket); found != known_.end())
    found->second.since = os::steady_now();
}

void Connections::end_overdue() {
  forget_closed();
  for (const auto& [socket, known] : known_) {
    if (millis_between(known.since, os::steady_now()) > kLongestExchangeMs) os::shut_down(socket);
  }
}

void Connections::forget_closed() {
  std::erase_if(known_, [](const auto& entry) {
    return os::identity_of(entry.first) != entry.second.identity;
  });
}

}  // namespace gputape::cli
