#include "link/connection.hpp"

#include "client/handshake.hpp"
#include "os/system/clock.hpp"
#include "os/system/environment.hpp"

namespace gputape::link {
namespace {

std::vector<std::string> offered_addresses() {
  const std::string list = os::environment_value(client::kRecorderVariable).value_or("");
  std::vector<std::string> addresses;
  for (const std::string_view address : split(list, ':')) {
    if (address.starts_with(client::kAddressPrefix)) addresses.emplace_back(address);
  }
  return addresses;
}

}  // namespace

void Connection::open() {
  const std::lock_guard lock(mutex_);
  connect_once();
}

void Connection::connect_once() {
  if (has_connected_) return;
  channel_ = os::Channel::connect_to(address_);
  // A recorder whose queue is full may have room the next time.
  has_connected_ = channel_.is_open();
  channel_.send(Message("readings"));
}

const LatestReadings* Connection::readings() {
  if (is_abandoned_) return nullptr;
  const std::lock_guard lock(mutex_);
  connect_once();
  wait_for([&] { return readings_ || has_waited_; });
  has_waited_ = has_connected_;
  return channel_.is_open() && readings_ ? &*readings_ : nullptr;
}

std::string Connection::sync() {
  if (is_abandoned_) return "";
  const std::lock_guard lock(mutex_);
  connect_once();
  channel_.send(Message("sync"));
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
  const SteadyTime started = os::steady_now();
  while (channel_.is_open()) {
    const Millis left_ms =
        condition() ? 0 : kPatienceMs - millis_between(started, os::steady_now());
    os::Fd attached;
    const auto message = channel_.receive(left_ms, &attached);
    if (message) take(Message(*message), attached);
    if (!message && left_ms <= 0) return;
  }
}

void Connection::take(const Message& message, const os::Fd& attached) {
  if (message.verb() == "readings" && !readings_) {
    readings_ = LatestReadings::map(attached);
  } else if (message.verb() == "synced") {
    ++syncs_answered_;
    path_ = message.text("path").value_or("");
  }
}

std::optional<SteadyTime> Connection::origin() {
  readings();
  return readings_ ? readings_->origin() : std::nullopt;
}

void Connection::close(const std::string& path) {
  readings();
  const std::lock_guard lock(mutex_);
  channel_ = os::Channel();
  path_ = path;
}

void Connection::abandon() {
  channel_ = os::Channel();
  is_abandoned_ = true;
}

void offer_recorder(const std::string& address) {
  std::vector<std::string> addresses = offered_addresses();
  addresses.push_back(address);
  os::set_environment_value(client::kRecorderVariable, join(addresses, ":"));
}

void withdraw_recorder(const std::string& address) {
  std::vector<std::string> addresses = offered_addresses();
  std::erase(addresses, address);
  os::set_environment_value(client::kRecorderVariable,
                            addresses.empty() ? std::nullopt : std::optional(join(addresses, ":")));
}

}  // namespace gputape::link
