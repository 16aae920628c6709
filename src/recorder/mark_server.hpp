#pragma once

#include <list>
#include <set>

#include "link/ring_reader.hpp"
#include "os/ipc/channel.hpp"
#include "recorder/work/work_meter.hpp"

namespace gputape::recorder {

// The recorder's end of its links to the job's processes, which hand over rings of marks and ask
// for readings.
class MarkServer {
 public:
  // Writes out all that is recorded, and gives the tape's path; empty if it cannot.
  using Sync = std::function<std::string()>;

  MarkServer(os::Fd listener, Recording& recording, const os::Channel& owner, Sync sync)
      : listener_(std::move(listener)),
        recording_(recording),
        owner_(owner),
        sync_(std::move(sync)),
        work_(recording, [this](const std::string& text) { warn_once(text); }) {}

  // What to wait on before calling serve().
  std::vector<int> descriptors() const;

  // Takes new links and answers questions, without waiting.
  void serve();

  // Moves the marks from every ring to the tape.
  void drain();

  // The same for the last time.
  void finish();

  const WorkMeter& work() const { return work_; }

 private:
  struct Client {
    os::Channel channel;
    std::uint32_t pid = 0;
    os::SharedMemory memory = {};
    std::optional<link::RingReader> ring = std::nullopt;
    std::uint64_t copy = 0;  // among the rings of its process
    int syncs_wanted = 0;
    bool has_ended = false;  // its process
  };

  void listen();
  bool is_sync_wanted() const;
  void answer(Client& client, const os::Packet& packet, const os::Fd& attached);
  void take_ring(Client& client, const os::Fd& file);
  void drain(Client& client);
  void warn_once(const std::string& warning);

  os::Fd listener_;
  Recording& recording_;
  const os::Channel& owner_;
  Sync sync_;
  WorkMeter work_;
  std::list<Client> clients_;
  std::set<std::string> warned_;
};

}  // namespace gputape::recorder
