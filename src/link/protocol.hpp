#pragma once

// What an owner and its recorder say to each other.
//
//   owner:     begin REQUEST...   job PID   finish OUTCOME...
//   recorder:  ready   no-gpu   warn TEXT   tape PATH   wrote
//              done, or stalled if the disk does not answer
//
// And a marking process and a recorder, with a descriptor attached to the first of each:
//
//   process:   hello VERSION, or no-ring if it can make none   sync
//   recorder:  board   synced PATH

#include "os/ipc/channel.hpp"
#include "os/job/job_process.hpp"

namespace gputape {

// The hidden command that turns the executable into a recorder, and what it finds open.
inline constexpr const char* kRecorderCommand = "--recorder";
inline constexpr int kControlDescriptor = 3;
inline constexpr int kTapeDescriptor = 4;
inline constexpr int kListenerDescriptor = 5;

inline constexpr const char* kRecorderVariable = "GPUTAPE_RECORDER";
inline constexpr std::string_view kAddressPrefix = "gputape-";

// To be raised with any change to these messages, to Board or MarkRing, or to the metric table.
inline constexpr const char* kLinkVersion = "2";

inline constexpr Millis kDefaultIntervalMs = 100;

enum class Subject : std::uint8_t {
  machine,  // no job; with no output, the tape goes to kTapeDescriptor
  child,    // a job that the owner is about to start
  owner,    // the owner itself, and its children
};

struct RecordingRequest {
  Subject subject = Subject::machine;
  std::string output;                 // a tape or a folder; empty for the usual place
  std::optional<Millis> interval_ms;  // if given, it is kept whatever the driver's calls cost
  std::optional<std::string> gpus;
  std::string driver_failure;              // if not empty: why the driver is to be left alone
  std::vector<std::string> command;        // empty if there is no job
  std::optional<int> rank = std::nullopt;  // if it is not the environment's
  // Makes the output a folder of segments, of which this much is kept.
  std::optional<Millis> keep_ms = std::nullopt;
  // The folder only feeds a live view: it is written at once, never synced, and removed at the end.
  bool is_scratch = false;
};

struct JobOutcome : ChildExit {
  Millis owner_cpu_ms = 0;
  std::optional<int> stop_signal = std::nullopt;
};

Message begin_message(const RecordingRequest& request);
Message finish_message(const JobOutcome& outcome);

// Nothing if the message is of another kind.
std::optional<RecordingRequest> read_begin(const Message& message);
std::optional<JobOutcome> read_finish(const Message& message);

}  // namespace gputape
