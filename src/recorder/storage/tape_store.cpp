#include "recorder/storage/tape_store.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/files/files.hpp"
#include "os/system/environment.hpp"
#include "tape/record.hpp"

namespace gputape::recorder {
namespace {

namespace fs = std::filesystem;

// A job clears its folder as it starts, and this is about two minutes of 8 GPUs.
constexpr size_t kBeginningBytes = size_t{256} << 10;
constexpr std::uint64_t kMostBytesInMemory = std::uint64_t{32} << 20;
constexpr std::uint64_t kHeaderBytes = 2048;
constexpr Millis kSyncEveryMs = 5000;

void write_or_fail(const os::Fd& file, std::string_view bytes) {
  if (const int failure = os::write_all(file.get(), bytes)) throw Error(errno_text(failure));
}

}  // namespace

TapeStore::TapeStore(os::Fd file, ChoosePath choose_path, const os::Channel& owner,
                     link::Storage storage)
    : choose_path_(std::move(choose_path)),
      owner_(owner),
      storage_(storage),
      tape_{std::move(file), {}} {}

bool TapeStore::is_history() const {
  return storage_ == link::Storage::history || storage_ == link::Storage::live_view;
}

void TapeStore::end_segment(std::string_view rest) {
  synced_at_ = {};
  store(rest, false);
  lost_bytes_ += rest.size();
  tape_ = {};
  size_ = 0;
  beginning_.clear();
}

void TapeStore::store(std::string_view& bytes, bool is_last) {
  const size_t offered = bytes.size();
  std::optional<std::string> trouble = harm();
  const bool is_harmed = trouble.has_value();
  try {
    if (!is_harmed && offered > 0) write_or_throw(bytes, is_last);
  } catch (const Error& error) {
    trouble = fmt::format("cannot write {}: {}", tape_.path.string(), error.what());
  }
  // Copying a long tape every second to a disk that is just as full would hurt the job.
  if (trouble && (!warned_ || is_last || (is_harmed && !failed_to_move_))) {
    failed_to_move_ = (is_history() && !is_harmed) || !move_elsewhere(bytes, is_last);
    *trouble += !failed_to_move_ ? fmt::format("; recording to {} instead", tape_.path.string())
                : is_history()   ? "; the history goes on once it can be written"
                                 : "; the job goes on, and so will the tape once it can be written";
    // An earlier warning did not say where the tape is.
    if (!std::exchange(warned_, true) || !failed_to_move_)
      owner_.send(link::warning_message(*trouble));
  }
  if (is_last) tell_path();
  if (storage_ == link::Storage::live_view && bytes.size() < offered)
    owner_.send(link::Message("wrote"));
  // The user has been told why there is nothing to read.
  if (is_last && !bytes.empty() && size_ < kHeaderBytes) owner_.send(link::Message("tape"));
}

std::optional<std::string> TapeStore::harm() const {
  if (!tape_.file || tape_.path.empty()) return std::nullopt;
  const auto status = os::file_status(tape_.file.get());
  if (!status) return std::nullopt;
  const std::string name = tape_.path.string();
  if (!status->has_name && current_path() == name && !os::is_same_file(tape_.file.get(), name))
    return name + " was removed";
  // After a truncation that came just before a write, the size is right again.
  std::string start(std::min(beginning_.size(), tape::kTapeMagic.size()), '\0');
  const bool is_read = os::read_at(tape_.file.get(), start, 0) >= 0;
  if (status->size == size_ && (!is_read || beginning_.starts_with(start))) return std::nullopt;
  return name + " was truncated or written to by another process" +
         (size_ > beginning_.size() ? ", which may have destroyed all but its beginning" : "");
}

void TapeStore::count_written(std::string_view bytes) {
  size_ += bytes.size();
  beginning_.reserve(kBeginningBytes);
  beginning_ += bytes.substr(0, kBeginningBytes - beginning_.size());
}

void TapeStore::write_or_throw(std::string_view& bytes, bool is_last) {
  if (!tape_.file) {
    if (tape_.path.empty()) tape_.path = choose_path_();
    tape_ = create_tape(tape_.path);
    if (!tape_.note.empty()) owner_.send(link::warning_message(tape_.note));
    tell_path();
  }
  const std::string_view offered = bytes;
  const int write_failure = os::write_draining(tape_.file.get(), bytes);
  count_written(offered.substr(0, offered.size() - bytes.size()));
  if (write_failure != 0) throw Error(errno_text(write_failure));
  if (lost_bytes_ > 0) {
    owner_.send(
        link::warning_message(fmt::format("the history can be written again, but it lacks {}",
                                          counted(std::exchange(lost_bytes_, 0), "byte"))));
  }
  if (storage_ == link::Storage::live_view) return;
  // The job's exit does not wait for a sync.
  if (is_last || millis_between(synced_at_, os::steady_now()) < kSyncEveryMs) return;
  synced_at_ = os::steady_now();
  // NFS reports a full disk only here.
  if (const int failure = os::sync_data(tape_.file.get())) throw Error(errno_text(failure));
}

// A history stays in its folder, where its readers look. A job's tape does not go back to its own,
// as a job that is clearing that would fail on finding it there again.
bool TapeStore::move_elsewhere(std::string_view& bytes, bool is_last) {
  std::vector<std::string> folders{os::environment_value("TMPDIR").value_or(""), "/tmp"};
  // Shared memory is the job's for as long as it runs, and no place for a long tape.
  if (is_last && size_ < kMostBytesInMemory) folders.emplace_back("/dev/shm");
  if (is_history()) folders = {"."};
  for (const std::string& folder : folders) {
    if (folder.empty()) continue;
    fs::path made;
    try {
      TapeFile moved =
          is_history() ? create_tape(choose_path_()) : create_temporary_tape(folder, tape_.path);
      made = is_history() ? moved.path : moved.path.parent_path();
      move_to(std::move(moved), bytes);
      return true;
    } catch (const Error&) {
      std::error_code ignored;
      fs::remove_all(made, ignored);
    }
  }
  return false;
}

// Zeros stand in for what was destroyed, so that rollups stay in place and readers see the damage.
void TapeStore::move_to(TapeFile moved, std::string_view& bytes) {
  constexpr std::uint64_t kPieceBytes = 64 << 10;
  write_or_fail(moved.file, beginning_);
  std::string piece;
  for (std::uint64_t offset = beginning_.size(); offset < size_; offset += piece.size()) {
    piece.assign(std::min(kPieceBytes, size_ - offset), '\0');
    if (os::read_at(tape_.file.get(), piece, offset) < 0) throw Error(errno_text(errno));
    write_or_fail(moved.file, piece);
  }
  write_or_fail(moved.file, bytes);
  count_written(std::exchange(bytes, {}));
  tape_ = std::move(moved);
  tell_path();
}

// A later run with the same -o moves this tape to another name.
std::string TapeStore::current_path() const {
  if (!tape_.file || tape_.path.empty()) return "";
  if (os::is_same_file(tape_.file.get(), tape_.path)) return tape_.path;
  std::error_code failure;
  const fs::path actual = fs::canonical(fmt::format("/proc/self/fd/{}", tape_.file.get()), failure);
  return failure ? tape_.path : actual;
}

void TapeStore::tell_path() const {
  owner_.send(link::Message("tape").with("path", current_path()));
}

}  // namespace gputape::recorder
