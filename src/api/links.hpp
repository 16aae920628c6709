#pragma once

// This process's links to recorders: those that GPUTAPE_RECORDER names, and its own. They are made
// at the first use, and again in a forked child.

#include <mutex>

#include "link/connection.hpp"
#include "link/recorder_process.hpp"

namespace gputape::api {

// A recorder that this process started.
struct OwnRecorder {
  std::mutex mutex;
  std::optional<link::RecorderProcess> process;
  std::shared_ptr<link::Connection> connection;
};

// The link to the innermost recorder that is still there, and its readings; null if there is none.
// This is where the warnings of this process's own recorder are told, and its death.
std::pair<std::shared_ptr<link::Connection>, const link::LatestReadings*> live_link();

// The innermost link, alive or not, found without a system call.
std::shared_ptr<link::Connection> innermost_link();

// Makes marks reach it, from this process and from children that are started later.
void add_own_recorder(const std::shared_ptr<OwnRecorder>& recorder);
void remove_own_recorder(const std::shared_ptr<OwnRecorder>& recorder);

}  // namespace gputape::api
