#include "recorder/mark_desk.hpp"

#include "link/protocol.hpp"

namespace gputape {
namespace {

// Within the usual limit on open files. Later processes wait in the socket's queue.
constexpr size_t kMostClients = 900;

}  // namespace

std::vector<pollfd> MarkDesk::descriptors() const {
  std::vector<pollfd> all{{clients_.size() < kMostClients ? listener_.get() : -1, POLLIN, 0}};
  for (const Client& client : clients_) all.push_back({client.channel.descriptor(), POLLIN, 0});
  return all;
}

void MarkDesk::serve() {
  while (listener_ && clients_.size() < kMostClients) {
    errno = 0;
    Channel channel = Channel::accept_from(listener_);
    // The listener would stay readable, and the recorder would spin.
    if (errno == EMFILE || errno == ENFILE) listener_.reset();
    if (!channel.is_open()) break;
    const auto pid = static_cast<std::uint32_t>(channel.peer().value_or(0));
    clients_.push_back({std::move(channel), pid, {}, {}});
  }
  for (Client& client : clients_) {
    Fd attached;
    while (const auto message = client.channel.receive(0, &attached)) {
      answer(client, *message, attached);
    }
    if (!client.channel.is_open()) drain(client);
  }
  clients_.remove_if([](const Client& client) { return !client.channel.is_open(); });
}

void MarkDesk::answer(Client& client, const Message& message, const Fd& attached) {
  if (message.front() == "sync") {
    drain();
    client.channel.send({"synced", sync_()});
  } else if (message == Message{"hello", kLinkVersion} && !client.ring) {
    client.ring = SharedMemory::map(attached, sizeof(MarkRing), true);
    client.channel.send({"board"}, journal_.board_descriptor());
  } else if (message.front() == "no-ring") {
    warn_once(
        "a process cannot make the shared memory for its marks, so its steps and spans are not "
        "recorded; raise its limits (ulimit -f, -n and -v)");
  } else {
    client.channel = Channel();
    warn_once("the job's gputape library is of another version than gputape " GPUTAPE_VERSION
              ", so its steps and spans are not recorded; install the same one");
  }
}

void MarkDesk::warn_once(const std::string& warning) {
  if (!warned_.insert(warning).second) return;
  journal_.event("warning", kHost, warning);
  owner_.send({"warn", warning});
}

void MarkDesk::drain() {
  for (Client& client : clients_) drain(client);
}

void MarkDesk::drain(Client& client) {
  if (!client.ring) return;
  MarkBatch batch = client.ring.as<MarkRing>()->take(client.cursor, journal_.started_at());
  batch.pid = client.pid;
  if (client.cursor.was_overwritten) {
    warn_once(
        "the job overwrote the memory that holds its marks, so some steps and spans are lost; look "
        "for a stray write in its native code");
  }
  // On the tape a loss comes before its record's marks.
  const std::uint64_t dropped = std::exchange(batch.dropped, 0);
  if (!batch.marks.empty()) journal_.write(batch);
  if (dropped > 0) journal_.write(MarkBatch{batch.pid, batch.rank, dropped, {}});
}

}  // namespace gputape
