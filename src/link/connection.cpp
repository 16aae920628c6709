#include "link/connection.hpp"

#include <unistd.h>

#include <cstdlib>

#include "base/text.hpp"
#include "link/protocol.hpp"
#include "os/system/clock.hpp"
#include "os/system/environment.hpp"

namespace gputape {

std::shared_ptr<Connection> Connection::open(const std::string& address) {
  Channel channel = Channel::connect_to(address);
  if (!channel.is_open()) return nullptr;
  SharedMemory ring = SharedMemory::create(sizeof(MarkRing));
  if (!ring) {
    channel.send({"no-ring"});
    return nullptr;
  }
  channel.send({"hello", kLinkVersion}, ring.descriptor());
  auto connection = std::make_shared<Connection>();
  connection->address_ = address;
  connection->ring_ = std::move(ring);
  connection->channel_ = std::move(channel);
  return connection;
}

const Board* Connection::board() {
  if (is_abandoned_) return nullptr;
  const std::lock_guard lock(mutex_);
  wait_for([&] { return board_ || has_waited_; });
  has_waited_ = true;
  return channel_.is_open() ? board_.as<Board>() : nullptr;
}

std::string Connection::sync() {
  if (is_abandoned_) return "";
  const std::lock_guard lock(mutex_);
  channel_.send({"sync"});
  ++syncs_asked_;
  wait_for([&] { return syncs_answered_ == syncs_asked_; });
  return syncs_answered_ == syncs_asked_ ? path_ : "";
}

std::string Connection::known_path() {
  if (is_abandoned_) return "";
  const std::lock_guard lock(mutex_);
  return path_;
}

// Looks at least once, which also shows whether the recorder is still there.
void Connection::wait_for(const std::function<bool()>& condition) {
  constexpr Millis kPatienceMs = 1000;
  const SteadyTime started = steady_now();
  while (channel_.is_open()) {
    const Millis left_ms = condition() ? 0 : kPatienceMs - millis_between(started, steady_now());
    Fd attached;
    const auto message = channel_.receive(left_ms, &attached);
    if (message) take(*message, attached);
    if (!message && left_ms <= 0) return;
  }
}

void Connection::take(const Message& message, const Fd& attached) {
  if (message.front() == "board" && !board_) {
    board_ = SharedMemory::map(attached, sizeof(Board), false);
  } else if (message.front() == "synced") {
    ++syncs_answered_;
    path_ = message.back();
  }
}

std::optional<SteadyTime> Connection::origin() {
  board();
  return board_ ? board_.as<Board>()->origin() : std::nullopt;
}

void Connection::close(const std::string& path) {
  board();
  const std::lock_guard lock(mutex_);
  channel_ = Channel();
  path_ = path;
}

void Connection::abandon() {
  channel_ = Channel();
  is_abandoned_ = true;
}

std::vector<std::string> recorder_addresses() {
  const std::string list = environment_value(kRecorderVariable).value_or("");
  std::vector<std::string> addresses;
  for (const std::string_view address : split(list, ':')) {
    if (address.starts_with(kAddressPrefix)) addresses.emplace_back(address);
  }
  return addresses;
}

void set_recorder_addresses(const std::vector<std::string>& addresses) {
  if (addresses.empty()) {
    ::unsetenv(kRecorderVariable);
  } else {
    ::setenv(kRecorderVariable, join(addresses, ":").c_str(), 1);
  }
}

}  // namespace gputape
