#pragma once

// This process's links to recorders: those that GPUTAPE_RECORDER names, and its own. They are made
// at the first use, and again in a forked child.

#include "link/connection.hpp"
#include "link/recorder_process.hpp"

namespace gputape {

// A recorder that this process started.
struct OwnRecorder {
  std::mutex mutex;
  std::optional<RecorderProcess> process;
  std::shared_ptr<Connection> connection;
};

// Gives the mark's time, or 0 if no recorder takes it. After the first, it makes no system call.
std::int64_t put_mark(MarkKind kind, std::uint64_t id, std::string_view name = {}) noexcept;

// The link to the innermost recorder that is still there, and its board; null if there is none.
// This is where the warnings of this process's own recorder are told, and its death.
std::pair<std::shared_ptr<Connection>, const Board*> live_link();

// The innermost link, alive or not, found without a system call.
std::shared_ptr<Connection> innermost_link();

// Makes marks reach it, from this process and from children that are started later.
void add_own_recorder(const std::shared_ptr<OwnRecorder>& recorder);
void remove_own_recorder(const std::shared_ptr<OwnRecorder>& recorder);

// For a launcher that does not put the rank in the environment.
void set_rank(int rank);
std::optional<int> rank_that_was_set();

}  // namespace gputape
