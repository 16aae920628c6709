#pragma once

#include <set>

#include "link/protocol.hpp"
#include "recorder/storage/recording.hpp"

namespace gputape::recorder {

// The hidden command that is given a tape, a number of ms, and during a hang the times from and to
// which that was seen. For each finding that cannot wait in that much of the tape's end, it prints
// five fields, each ending in a NUL: the kind, the message, the advice, and the times from and to.
// The kind `hang_over` says that the job has gone on since the hang that it was given.
inline constexpr const char* kAlertsCommand = "--alerts";

// The owner gets a warning with this key and no text from every check that finds a hang. Its value
// is the hang's length so far, in ms.
inline constexpr const char* kStillHungKey = "still_hung";

// Warns of each hang, and once of a leak, while the job runs. The rules run in a short-lived
// process, so that no fault of theirs can end the recording. Once started, it must live until this
// one ends.
class LiveAlerts {
 public:
  // Writes out all that is recorded, and gives the tape's path.
  using Sync = std::function<std::string()>;

  static constexpr int kMostHangs = 20;

  // A check that takes longer than `limit_ms` is ended.
  LiveAlerts(std::vector<std::string> command, Sync sync, Recording& recording,
             const os::Channel& owner, Millis limit_ms = 60'000)
      : command_(std::move(command)),
        sync_(std::move(sync)),
        recording_(recording),
        owner_(owner),
        limit_ms_(limit_ms) {}

  // Checks now and then, from a thread of its own, since the disk can stall.
  void start(std::optional<Millis> hang_after_ms);

  // Looks that far back, and further during a hang.
  void check(Millis back_ms);

  // After this it writes nothing more.
  void stop();

 private:
  struct Alert {
    std::string kind;
    std::string message;
    std::string advice;
    TimeRange when;
  };

  void watch(std::optional<Millis> hang_after_ms);
  void check_whole_tape();
  std::vector<Alert> alerts_within(Millis back_ms);
  void take(const Alert& alert);
  void take_hang(const Alert& hang);
  void end_hang();
  void warn_of(const Alert& alert);
  void warn_of_failure(const std::string& how);
  void warn(const std::string& for_tape, const std::string& for_owner);

  const std::vector<std::string> command_;
  const Sync sync_;
  Recording& recording_;
  const os::Channel& owner_;
  Millis limit_ms_;
  std::set<std::string, std::less<>> told_;
  std::optional<Alert> hang_;              // that has not been seen to pass
  std::optional<Millis> in_view_from_ms_;  // the start of that, or of one in the whole tape
  int hangs_ = 0;
  std::mutex mutex_;
  bool is_stopped_ = false;
};

}  // namespace gputape::recorder
