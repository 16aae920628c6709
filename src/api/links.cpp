#include "api/links.hpp"

#include "client/recorders.hpp"
#include "os/process/self.hpp"

namespace gputape::api {
namespace {

struct Links {
  std::map<std::string, std::shared_ptr<link::Connection>> by_address;
  std::vector<std::shared_ptr<OwnRecorder>> own;
};

// Never held together with the client's lock, as a fork takes the two in either order.
std::mutex links_mutex;
// Never freed, since threads may ask while the process exits.
Links* made_links = nullptr;

// The child must not keep its parent's sockets open.
void forget_in_child() {
  if (const Links* links = std::exchange(made_links, nullptr)) {
    for (const auto& [address, connection] : links->by_address) connection->abandon();
    for (const auto& recorder : links->own) recorder->process->abandon();
  }
  links_mutex.unlock();
}

// At loading, since a fork that is under way would miss handlers that were added later.
[[gnu::constructor]] void watch_forks() {
  os::on_fork([] { links_mutex.lock(); }, [] { links_mutex.unlock(); }, forget_in_child);
}

// Needs the lock, as does the next.
Links& links() {
  if (made_links == nullptr) made_links = new Links;
  return *made_links;
}

std::shared_ptr<link::Connection> connection_to(const std::string& address) {
  std::shared_ptr<link::Connection>& connection = links().by_address[address];
  if (!connection) connection = std::make_shared<link::Connection>(address);
  return connection;
}

// To the recorders that marks go to, the innermost first.
std::vector<std::shared_ptr<link::Connection>> connections() {
  using Addresses = std::vector<std::string>;
  Addresses addresses;
  client::for_each_recorder([](std::string_view address,
                               void* all) { static_cast<Addresses*>(all)->emplace_back(address); },
                            &addresses);
  std::vector<std::shared_ptr<link::Connection>> all;
  all.reserve(addresses.size());
  const std::lock_guard lock(links_mutex);
  for (const std::string& address : addresses) all.push_back(connection_to(address));
  return all;
}

std::vector<std::shared_ptr<OwnRecorder>> own_recorders() {
  const std::lock_guard lock(links_mutex);
  return links().own;
}

}  // namespace

std::pair<std::shared_ptr<link::Connection>, const link::LatestReadings*> live_link() {
  for (const auto& connection : connections()) {
    const link::LatestReadings* readings = connection->readings();
    for (const auto& recorder : own_recorders()) {
      const std::unique_lock in_use(recorder->mutex, std::try_to_lock);
      if (in_use && recorder->connection == connection) recorder->process->take_messages();
    }
    if (readings != nullptr) return {connection, readings};
  }
  return {};
}

std::shared_ptr<link::Connection> innermost_link() {
  const auto all = connections();
  return all.empty() ? nullptr : all.front();
}

void add_own_recorder(const std::shared_ptr<OwnRecorder>& recorder) {
  const std::string& address = recorder->process->address();
  client::add_recorder(address);
  const std::lock_guard lock(links_mutex);
  recorder->connection = connection_to(address);
  recorder->connection->open();
  links().own.push_back(recorder);
  link::offer_recorder(address);
}

void remove_own_recorder(const std::shared_ptr<OwnRecorder>& recorder) {
  const std::string& address = recorder->process->address();
  client::remove_recorder(address);
  const std::lock_guard lock(links_mutex);
  std::erase(links().own, recorder);
  links().by_address.erase(address);
  link::withdraw_recorder(address);
}

}  // namespace gputape::api
