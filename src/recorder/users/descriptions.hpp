#pragma once

#include <memory>

#include "recorder/attribution/attribution.hpp"

namespace gputape::recorder {

// Finds the user and the command of each process on the GPUs. A name can wait for a directory
// server, and a command for its process's memory, so short-lived threads look for them.
class ProcessDescriptions {
 public:
  // A job's tape is passed around, so it gets no command but those of the job.
  explicit ProcessDescriptions(bool has_job);

  // For each occupant of each GPU, and then end_round(). Gives whether it is new.
  bool note(const Occupant& occupant, Millis now_ms);
  void end_round();

  void wait(Millis wait_ms) const;

  // Those that have been found since the last call.
  std::vector<ProcessInfo> take();

 private:
  struct Shared;

  bool has_job_;
  std::uint64_t round_ = 0;
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::uint64_t>
      last_rounds_;  // by PID and start
  std::shared_ptr<Shared> shared_;
};

}  // namespace gputape::recorder
