#pragma once

// What an owner and its recorder say to each other, with the keys of each message.
//
//   owner:     begin (the request)   job (pid)   note (kind, text)   finish (the outcome)
//   recorder:  refused   starting, started (vendor)   no-gpu   ready   warn (text)   tape (path)
//              open (pid)   wrote   done, or stalled if the disk does not answer
//
// With `open`, and with `job` if the owner is the job, comes a socket of process_files.hpp.
//
// And any process of the job and a recorder. Marks have a socket of their own, for which see
// client/handshake.hpp.
//
//   process:   readings                              sync
//   recorder:  readings, with their memory attached  synced (path)

#include "link/message.hpp"
#include "model/target.hpp"
#include "os/job/job_process.hpp"

namespace gputape::link {

// The hidden command that turns the executable into a recorder, and what it finds open.
inline constexpr const char* kRecorderCommand = "--recorder";
inline constexpr int kControlDescriptor = 3;
inline constexpr int kTapeDescriptor = 4;
inline constexpr int kListenerDescriptor = 5;

inline constexpr Millis kDefaultIntervalMs = 100;

enum class Storage : std::uint8_t {
  tape,
  history,     // a folder of segments, which never move, as nothing would delete them elsewhere
  live_view,   // such a folder that is written at once, never synced, and removed at the end
  descriptor,  // kTapeDescriptor
};

struct RecordingRequest {
  Target target;
  Storage storage = Storage::tape;
  std::string output = {};  // a tape or a folder; empty for the usual place
  std::optional<Millis> interval_ms =
      std::nullopt;  // if given, it is kept whatever the driver's calls cost
  std::optional<std::string> gpus = std::nullopt;
  Millis keep_ms = 0;                             // of segments
  std::vector<std::string> crashed_vendors = {};  // whose drivers are to be left alone
  bool reads_stacks = true;

  bool has_segments() const { return storage == Storage::history || storage == Storage::live_view; }
};

struct JobOutcome : os::ChildExit {
  Millis owner_cpu_ms = 0;
  std::optional<int> stop_signal = std::nullopt;
  std::string error = {};
};

Message begin_message(const RecordingRequest& request);
Message finish_message(const JobOutcome& outcome);
Message warning_message(std::string_view text);

// Nothing if the message is of another kind, or of another version.
std::optional<RecordingRequest> read_begin(const Message& message);
std::optional<JobOutcome> read_finish(const Message& message);

}  // namespace gputape::link
