#include "recorder/mark_server.hpp"

#include "client/handshake.hpp"
#include "link/protocol.hpp"
#include "os/process/proc.hpp"

namespace gputape::recorder {
namespace {

// Within the usual limit on open files. Later processes wait in the socket's queue.
constexpr size_t kMostClients = 900;

}  // namespace

std::vector<int> MarkServer::descriptors() const {
  std::vector<int> all{clients_.size() < kMostClients ? listener_.get() : -1};
  for (const Client& client : clients_) all.push_back(client.channel.descriptor());
  return all;
}

bool MarkServer::is_sync_wanted() const {
  return std::any_of(clients_.begin(), clients_.end(),
                     [](const Client& of) { return of.syncs_wanted > 0; });
}

void MarkServer::serve() {
  const auto has_gone = [](const Client& of) { return !of.channel.is_open(); };
  listen();
  if (is_sync_wanted()) drain();
  // The room of one that has hung up may be wanted.
  if (clients_.size() == kMostClients && std::any_of(clients_.begin(), clients_.end(), has_gone))
    drain();
}

void MarkServer::listen() {
  const size_t known = clients_.size();
  // An accept makes a socket before it looks whether anyone waits, which a poll does not.
  while (listener_ && clients_.size() < kMostClients &&
         os::wait_readable({listener_.get()}, 0).front()) {
    errno = 0;
    os::Channel channel = os::Channel::accept_from(listener_);
    // The listener would stay readable, and the recorder would spin.
    if (errno == EMFILE || errno == ENFILE) listener_.reset();
    if (!channel.is_open()) break;
    const auto pid = static_cast<std::uint32_t>(channel.peer().value_or(0));
    clients_.push_back({std::move(channel), pid});
  }
  if (const size_t taken = clients_.size() - known;
      taken > 0 && (taken > os::Channel::most_waiting() || clients_.size() == kMostClients)) {
    warn_once(
        "more processes began to mark than the recorder could take in, so the steps and spans of "
        "some may be missing");
  }
  for (Client& client : clients_) {
    os::Fd attached;
    while (const auto message = client.channel.receive(0, &attached)) {
      answer(client, *message, attached);
    }
  }
}

void MarkServer::take_ring(Client& client, const os::Fd& file) {
  client.memory = os::SharedMemory::map(file, true);
  if (client.memory.size() != sizeof(client::Ring)) return;
  for (const Client& other : clients_) {
    if (other.ring && other.pid == client.pid && other.channel.is_open())
      client.copy = std::max(client.copy, other.copy + 1);
  }
  client.ring.emplace(*client.memory.as<client::Ring>(), client.copy);
}

void MarkServer::answer(Client& client, const os::Packet& packet, const os::Fd& attached) {
  const std::string_view verb = packet.front();
  if (verb == "sync") {
    ++client.syncs_wanted;
  } else if (verb == "readings") {
    client.channel.send(link::Message("readings"), recording_.readings_descriptor());
  } else if (join(packet, {"\0", 1}) == client::kHello && !client.ring) {
    take_ring(client, attached);
  } else if (verb == client::kNoRing) {
    warn_once(
        "a process cannot make the shared memory for its marks, so its steps and spans are not "
        "recorded; raise its limits (ulimit -f, -n and -v)");
  } else {
    client.channel = os::Channel();
    warn_once("the job's gputape library is of another version than gputape " GPUTAPE_VERSION
              ", so its steps and spans are not recorded; install the same one");
  }
}

void MarkServer::warn_once(const std::string& warning) {
  if (!warned_.insert(warning).second) return;
  recording_.event("warning", kHost, warning);
  owner_.send(link::warning_message(warning));
}

void MarkServer::drain() {
  // A process that closes all its descriptors goes on putting marks in its ring.
  for (Client& client : clients_) {
    if (client.channel.is_open()) continue;
    const auto process = os::read_stat(static_cast<pid_t>(client.pid));
    client.has_ended = !process || process->ended;
  }
  const SteadyTime began = os::steady_now();
  // A ring that was handed over just now may not have been seen yet.
  listen();
  if (clients_.empty()) return;
  for (Client& client : clients_) drain(client);
  work_.take_until((nanos_of(began) - nanos_of(recording_.started_at())) / 1000);
  clients_.remove_if([this](const Client& client) {
    if (client.has_ended) {
      work_.end_process(client.pid);
      recording_.end_process(client.pid);
    }
    return client.has_ended || (!client.ring && !client.channel.is_open());
  });
  // Here, since a request that was read above wakes nobody again.
  if (!is_sync_wanted()) return;
  const link::Message answer = link::Message("synced").with("path", sync_());
  for (Client& client : clients_) {
    for (; client.syncs_wanted > 0; --client.syncs_wanted) client.channel.send(answer);
  }
}

void MarkServer::finish() {
  serve();
  drain();
  work_.finish();
}

void MarkServer::drain(Client& client) {
  // The sampler waits for the tape while a record is written, and readers hold one at a time.
  constexpr size_t kMostMarksInRecord = 4096;
  if (!client.ring) return;
  const auto take_marks = [&](MarkBatch& batch) {
    batch.pid = client.pid;
    work_.see(batch);
    if (!batch.marks.empty() || batch.dropped > 0) recording_.write(batch);
  };
  client.ring->take(recording_.started_at(), kMostMarksInRecord, take_marks, [&](Note note) {
    note.pid = client.pid;
    work_.gather(std::move(note));
  });
  if (client.ring->was_overwritten()) {
    warn_once(
        "the job overwrote the memory that holds its marks, so some steps and spans are lost; look "
        "for a stray write in its native code");
  }
}

}  // namespace gputape::recorder
