#include "library/links.hpp"

#include <pthread.h>
#include <sched.h>

#include "os/system/clock.hpp"
#include "sources/host/launch.hpp"

namespace gputape {
namespace {

// Half the cost of a mutex, and it is held only for a few stores.
class SpinLock {
 public:
  void lock() {
    while (is_held_.exchange(true, std::memory_order_acquire)) ::sched_yield();
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_held_ = false;
};

struct Links {
  std::vector<std::shared_ptr<Connection>> connections;  // the innermost last
  std::vector<std::shared_ptr<OwnRecorder>> own;
};

SpinLock links_lock;
// Never freed, since threads may mark while the process exits.
Links* made_links = nullptr;
std::optional<int> chosen_rank;

// The child must not write to its parent's rings, nor keep its parent's sockets open.
void forget_in_child() {
  if (const Links* links = std::exchange(made_links, nullptr)) {
    for (const auto& connection : links->connections) connection->abandon();
    for (const auto& recorder : links->own) recorder->process->abandon();
  }
  links_lock.unlock();
}

std::shared_ptr<Connection> connect(Links& links, const std::string& address) {
  auto connection = Connection::open(address);
  if (!connection) return nullptr;
  connection->ring().set_rank(chosen_rank ? chosen_rank : host::launcher_rank());
  return links.connections.emplace_back(std::move(connection));
}

[[gnu::noinline]] Links& make_links() {
  [[maybe_unused]] static const int registered =
      ::pthread_atfork([] { links_lock.lock(); }, [] { links_lock.unlock(); }, forget_in_child);
  made_links = new Links;
  for (const std::string& address : recorder_addresses()) connect(*made_links, address);
  return *made_links;
}

// Needs the lock.
Links& links() { return made_links != nullptr ? *made_links : make_links(); }

}  // namespace

std::int64_t put_mark(MarkKind kind, std::uint64_t id, std::string_view name) noexcept {
  const std::lock_guard lock(links_lock);
  const auto& connections = links().connections;
  if (connections.empty()) return 0;
  // Under the lock, so that each ring is in the order of time.
  const std::int64_t now_ns = nanos_of(steady_now());
  for (const auto& connection : connections) connection->ring().put(now_ns, kind, id, name);
  return now_ns;
}

std::pair<std::shared_ptr<Connection>, const Board*> live_link() {
  std::unique_lock lock(links_lock);
  const Links now = links();
  lock.unlock();
  for (auto next = now.connections.rbegin(); next != now.connections.rend(); ++next) {
    const Board* board = (*next)->board();
    for (const auto& recorder : now.own) {
      const std::unique_lock in_use(recorder->mutex, std::try_to_lock);
      if (in_use && recorder->connection == *next) recorder->process->take_messages();
    }
    if (board != nullptr) return {*next, board};
  }
  return {};
}

std::shared_ptr<Connection> innermost_link() {
  const std::lock_guard lock(links_lock);
  return links().connections.empty() ? nullptr : links().connections.back();
}

void add_own_recorder(const std::shared_ptr<OwnRecorder>& recorder) {
  const std::lock_guard lock(links_lock);
  links().own.push_back(recorder);
  recorder->connection = connect(links(), recorder->process->address());
  std::vector<std::string> addresses = recorder_addresses();
  addresses.push_back(recorder->process->address());
  set_recorder_addresses(addresses);
}

void remove_own_recorder(const std::shared_ptr<OwnRecorder>& recorder) {
  const std::lock_guard lock(links_lock);
  std::erase(links().own, recorder);
  std::erase(links().connections, recorder->connection);
  std::vector<std::string> addresses = recorder_addresses();
  std::erase(addresses, recorder->process->address());
  set_recorder_addresses(addresses);
}

std::optional<int> rank_that_was_set() {
  const std::lock_guard lock(links_lock);
  return chosen_rank;
}

void set_rank(int rank) {
  const std::lock_guard lock(links_lock);
  chosen_rank = rank;
  for (const auto& connection : links().connections) connection->ring().set_rank(rank);
}

}  // namespace gputape
