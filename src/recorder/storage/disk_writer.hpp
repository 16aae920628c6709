#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "recorder/storage/tape_store.hpp"
#include "tape/record_types.hpp"

namespace gputape::recorder {

// How much may be waiting for the disk before records are refused. Facts never are.
struct QueueRoom {
  size_t marks_bytes = size_t{8} << 20;
  // So readings have hours of room that no flood of marks can take.
  size_t readings_bytes = size_t{24} << 20;

  bool admits(tape::RecordType type, size_t waiting_bytes) const {
    return tape::is_fact(type) ||
           waiting_bytes <= (type == tape::RecordType::marks ? marks_bytes : readings_bytes);
  }
};

// Stores a tape's bytes from a thread of its own, so that no disk can delay sampling. That thread
// can be stuck for good, so it must live until the process ends.
class DiskWriter {
 public:
  // Each further tape that begins gets a file of its own.
  DiskWriter(os::Fd file, TapeStore::ChoosePath choose_path, const os::Channel& owner,
             link::Storage storage);

  // False, with one warning, if there is no room for it.
  bool take(std::string_view bytes, tape::RecordType type);

  // Has what was taken written soon.
  void wake();

  // Waits until it is. Gives the absolute path, or nothing if the disk is not done in time.
  std::string write_now(Millis wait_ms);

  // False if the disk did not answer in time.
  bool close(Millis wait_ms);

 private:
  void work();

  const os::Channel& owner_;
  TapeStore store_;  // the thread's own

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> segment_ends_;  // they come before the queue
  std::string queue_;
  size_t unwritten_bytes_ = 0;  // with those that the thread has taken from the queue
  std::uint64_t written_bytes_ = 0;
  std::string absolute_path_;
  bool woken_ = false;
  bool wants_path_ = false;
  bool has_refused_ = false;
  bool closing_ = false;
  bool closed_ = false;
};

}  // namespace gputape::recorder
