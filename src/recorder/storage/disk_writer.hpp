#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "link/protocol.hpp"
#include "os/system/clock.hpp"
#include "recorder/storage/tape_place.hpp"
#include "tape/record.hpp"

namespace gputape::recorder {

// Puts a tape's bytes in a file from a thread of its own, so that no disk can delay sampling. If
// the file cannot be written, the whole tape moves to a temporary folder, with one warning.
// Its thread can be stuck for good, so it must live until the process ends.
class DiskWriter {
 public:
  using ChoosePath = std::function<std::filesystem::path()>;

  // Uses `file` if it is open, and else creates one when the first bytes come. Each further tape
  // that begins gets a file of its own.
  DiskWriter(os::Fd file, ChoosePath choose_path, const os::Channel& owner, link::Storage storage);

  // Refuses readings, but never facts, while too much is waiting.
  bool take(std::string_view bytes, tape::RecordType type);

  // Has what was taken written soon.
  void wake();

  // Waits until it is. Gives the absolute path, or nothing if the disk is not done in time.
  std::string write_now(Millis wait_ms);

  // False if the disk did not answer in time.
  bool close(Millis wait_ms);

 private:
  void work();
  size_t end_segment(std::string& rest);
  void store(std::string_view& bytes, bool is_last);
  void write_or_throw(std::string_view& bytes, bool is_last);
  bool move_elsewhere(std::string_view& bytes, bool is_last);
  void move_below(const std::filesystem::path& folder, std::string_view& bytes);
  std::string current_path() const;
  void tell_path() const;

  const ChoosePath choose_path_;
  const os::Channel& owner_;
  const link::Storage storage_;

  // The thread's own.
  TapeFile tape_;
  SteadyTime synced_at_ = os::steady_now();
  bool warned_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> segment_ends_;  // they come before the queue
  std::string queue_;
  size_t unwritten_bytes_ = 0;  // with those that the thread has taken from the queue
  std::uint64_t written_bytes_ = 0;
  std::string absolute_path_;
  bool woken_ = false;
  bool wants_path_ = false;
  bool closing_ = false;
  bool closed_ = false;
};

}  // namespace gputape::recorder
