#pragma once

#include <set>

#include "recorder/disk_writer.hpp"
#include "recorder/journal.hpp"

namespace gputape {

// Warns of a hang or a leak while the job runs, once each. It reads the tape as a report does, from
// a thread of its own, since the disk can stall. Must live until the process ends.
class Lookout {
 public:
  Lookout(DiskWriter& disk, Journal& journal, const Channel& owner)
      : disk_(disk), journal_(journal), owner_(owner) {}

  void start();

  // After this it writes nothing more.
  void stop();

 private:
  void watch();
  void look(Millis back_ms);

  DiskWriter& disk_;
  Journal& journal_;
  const Channel& owner_;
  std::set<std::string_view> told_;
  std::mutex mutex_;
  bool is_stopped_ = false;
};

}  // namespace gputape
