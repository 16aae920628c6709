#pragma once

#include <sys/types.h>

#include <functional>

#include "link/process_files.hpp"
#include "link/protocol.hpp"

namespace gputape::link {

// A recorder, as its owner sees it. No method waits longer than it is told to or says.
class RecorderProcess {
 public:
  using Warn = std::function<void(const std::string& text)>;

  // Starts it and waits for its first sample; if a driver crashes it meanwhile, it is started again
  // without that one. `tape` is the file for `Storage::descriptor`. Throws Error if no process can
  // be started.
  RecorderProcess(RecordingRequest request, Millis wait_ms, Warn warn, int tape = -1);
  RecorderProcess(const RecorderProcess&) = delete;
  RecorderProcess& operator=(const RecorderProcess&) = delete;
  ~RecorderProcess() { let_go(); }

  // Where marking processes reach it.
  const std::string& address() const { return address_; }

  void job_started(pid_t pid) const;

  // Puts an event on the tape.
  void note(std::string_view kind, std::string_view text) const;

  // `take` gets the whole message of each warning, after that has been told.
  void on_warning(std::function<void(const Message&)> take) { on_warning_ = std::move(take); }

  // Readable when take_messages() has something to do.
  int descriptor() const { return channel_.descriptor(); }
  void take_messages();

  // Waits up to 2 s. False if the tape cannot be read yet without the risk of hanging.
  bool finish(const JobOutcome& outcome);

  // Hangs up, and reaps it if it ends soon.
  void let_go();

  // For a forked child, which must neither stop it nor keep it going.
  void abandon();

  // It has found that there is nothing to record but the job, and has warned why.
  bool has_no_gpu() const { return has_no_gpu_; }

  // Empty if nothing could be written.
  const std::string& tape_path() const { return tape_path_; }

 private:
  void spawn(const RecordingRequest& request, int tape);
  void wait_for(const bool& condition, Millis wait_ms);
  bool receive(Millis wait_ms);
  void take(const Message& message);

  Warn warn_;
  std::function<void(const Message&)> on_warning_;
  std::string address_;
  os::Channel channel_;
  pid_t pid_ = 0;
  bool passes_own_files_;
  std::optional<JobOpener> opener_;
  bool ready_ = false;
  bool has_no_gpu_ = false;
  bool done_ = false;
  bool disk_stalled_ = false;
  bool loss_reported_ = false;
  bool is_refused_ = false;
  std::vector<std::string> starting_vendors_;
  std::string tape_path_;
};

// Starts a hidden command apart from the job, with these as the descriptors of protocol.hpp; the
// last two may be -1. Throws Error.
pid_t spawn_hidden(const std::string& command, int control, int tape, int listener);

// Set by the `gputape` program, which is its own recorder wherever it lies.
inline bool is_gputape_executable = false;

// The `gputape` that belongs to this code: the running program, one in a `bin` folder beside or
// above this library, or one on PATH. Throws Error.
std::string find_gputape_executable();

}  // namespace gputape::link
