#pragma once

#include <functional>

#include "link/protocol.hpp"
#include "os/system/clock.hpp"
#include "recorder/storage/tape_place.hpp"

namespace gputape::recorder {

// The file that a tape is in. If that cannot be written, or the job removes or truncates it, the
// whole tape moves to a temporary folder, with one warning. Any call can block.
class TapeStore {
 public:
  using ChoosePath = std::function<std::filesystem::path()>;

  // Uses `file` if it is open, and else creates one when the first bytes come.
  TapeStore(os::Fd file, ChoosePath choose_path, const os::Channel& owner, link::Storage storage);

  // Removes what it has written from `bytes`.
  void store(std::string_view& bytes, bool is_last);

  // The next bytes get a file of their own. What cannot be written now is given up, as the next
  // segment may make room by deleting an old one.
  void end_segment(std::string_view rest);

  // Empty if there is no file yet.
  std::string current_path() const;

 private:
  bool is_history() const;
  std::optional<std::string> harm() const;
  void write_or_throw(std::string_view& bytes, bool is_last);
  void count_written(std::string_view bytes);
  bool move_elsewhere(std::string_view& bytes, bool is_last);
  void move_to(TapeFile moved, std::string_view& bytes);
  void tell_path() const;

  const ChoosePath choose_path_;
  const os::Channel& owner_;
  const link::Storage storage_;
  TapeFile tape_;
  std::uint64_t size_ = 0;  // that the file should have
  std::string beginning_;   // a copy of its first bytes, which a truncation would destroy
  size_t lost_bytes_ = 0;   // of segments that ended unwritten, until that has been told
  SteadyTime synced_at_ = os::steady_now();
  bool warned_ = false;
  bool failed_to_move_ = false;
};

}  // namespace gputape::recorder
