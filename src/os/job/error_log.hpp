#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "base/time.hpp"

namespace gputape::os {

// The job's standard error, which is this process's too, where that is a regular file. Until its
// end is read, only the offset is looked at, in /proc, so a stalled disk holds nothing up.
class ErrorLog {
 public:
  struct Tail {
    std::string text;
    size_t recent_from = 0;  // the job worked on for long after what lies before this
    size_t hung_from = std::string::npos;
  };

  // What the file holds now is not the job's.
  ErrorLog();

  // How often note_growth() wants to be called; nothing if there is no file.
  std::optional<Millis> interval_ms() const;
  void note_growth(SteadyTime now);

  // The job is hung, and has been for that long. It is told again while the hang lasts.
  void note_hang(SteadyTime now, Millis length_ms);

  // Where the job has written up to; 0 if that is not known.
  std::uint64_t offset() const;

  // What follows is left out, as a job that is told to stop may answer with errors.
  void close_at(std::uint64_t offset) { end_ = offset; }

  // At most 1 MiB. It is empty if the file cannot be read within a second.
  Tail read_tail(SteadyTime end) const;

 private:
  struct Hang {
    SteadyTime began;
    SteadyTime seen;
  };

  std::uint64_t offset_at(SteadyTime time) const;

  std::optional<std::uint64_t> first_size_;  // nothing if it is no file
  std::uint64_t begin_ = 0;
  std::optional<std::uint64_t> end_;
  std::optional<Hang> hang_;
  std::deque<std::pair<SteadyTime, std::uint64_t>> offsets_;  // as they changed
};

}  // namespace gputape::os
