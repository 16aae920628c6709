#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/time.hpp"
#include "importers/input/notes.hpp"
#include "os/system/clock.hpp"

namespace gputape::importers {

// The bytes of a log from a file or a pipe, unpacked if they are gzip's.
class LogInput {
 public:
  explicit LogInput(int fd);
  LogInput(const LogInput&) = delete;
  LogInput& operator=(const LogInput&) = delete;
  ~LogInput();

  // Appends what has come, which may be nothing. Returns false, having read nothing, once a pipe's
  // deadline has passed. Throws LogError.
  bool read(std::string& bytes);
  bool ended() const { return ended_; }
  bool is_gzip() const { return inflater_ != nullptr; }

  // A file has no deadline: it never keeps its reader waiting.
  void set_deadline(SteadyTime deadline) { deadline_ = deadline; }
  bool is_overdue() const { return !size_ && deadline_ && os::steady_now() >= *deadline_; }

  // As they are stored. A pipe has no size.
  std::uint64_t bytes_read() const { return bytes_read_; }
  std::optional<std::uint64_t> size() const { return size_; }

  void add_notes(Notes& notes) const;

 private:
  struct Inflater;

  bool read_stored(std::string& bytes);
  void unpack(std::string& bytes);

  int fd_;
  std::optional<std::uint64_t> size_;
  std::optional<SteadyTime> deadline_;
  std::uint64_t bytes_read_ = 0;
  bool drained_ = false;  // the descriptor
  bool ended_ = false;
  std::string stored_;  // read, and not yet passed on
  std::unique_ptr<Inflater> inflater_;
  std::string note_;
};

}  // namespace gputape::importers
