#pragma once

#include <set>

#include "link/protocol.hpp"
#include "recorder/storage/recording.hpp"

namespace gputape::recorder {

// The hidden command that is given a tape and a number of ms. For each finding that cannot wait in
// that much of the tape's end, it prints the kind, the message and the advice, each ending in a
// NUL.
inline constexpr const char* kAlertsCommand = "--alerts";

// Warns of a hang or a leak while the job runs, once each. The rules run in a short-lived process,
// so that no fault of theirs can end the recording. Once started, it must live until this one ends.
class LiveAlerts {
 public:
  // Writes out all that is recorded, and gives the tape's path.
  using Sync = std::function<std::string()>;

  LiveAlerts(std::vector<std::string> command, Sync sync, Recording& recording,
             const os::Channel& owner)
      : command_(std::move(command)),
        sync_(std::move(sync)),
        recording_(recording),
        owner_(owner) {}

  // Checks now and then, from a thread of its own, since the disk can stall.
  void start();

  void check(Millis back_ms);

  // After this it writes nothing more.
  void stop();

 private:
  void watch();
  void warn_once(std::string_view kind, const std::string& for_tape, const std::string& for_owner);

  const std::vector<std::string> command_;
  const Sync sync_;
  Recording& recording_;
  const os::Channel& owner_;
  std::set<std::string, std::less<>> told_;
  std::mutex mutex_;
  bool is_stopped_ = false;
};

}  // namespace gputape::recorder
