#include "recorder/storage/disk_writer.hpp"

#include <fmt/format.h>

#include <thread>

#include "base/error.hpp"
#include "os/files/files.hpp"
#include "os/system/environment.hpp"

namespace gputape::recorder {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostWaitingBytes = size_t{4} << 20;
constexpr std::int64_t kMostBytesInMemory = std::int64_t{32} << 20;
constexpr std::int64_t kHeaderBytes = 2048;
constexpr Millis kSyncEveryMs = 5000;

void write_or_fail(const os::Fd& file, std::string_view bytes) {
  if (const int failure = os::write_all(file.get(), bytes)) throw Error(errno_text(failure));
}

}  // namespace

DiskWriter::DiskWriter(os::Fd file, ChoosePath choose_path, const os::Channel& owner,
                       link::Storage storage)
    : choose_path_(std::move(choose_path)),
      owner_(owner),
      storage_(storage),
      tape_{std::move(file), {}} {
  std::thread([this] { work(); }).detach();
}

bool DiskWriter::take(std::string_view bytes, tape::RecordType type) {
  const std::lock_guard lock(mutex_);
  if (closing_ || (unwritten_bytes_ > kMostWaitingBytes && !tape::is_fact(type))) return false;
  if (bytes.starts_with(tape::kTapeMagic) && written_bytes_ + unwritten_bytes_ > 0) {
    segment_ends_.push_back(std::exchange(queue_, {}));
  }
  queue_ += bytes;
  unwritten_bytes_ += bytes.size();
  return true;
}

void DiskWriter::wake() {
  const std::lock_guard lock(mutex_);
  woken_ = true;
  changed_.notify_all();
}

std::string DiskWriter::write_now(Millis wait_ms) {
  std::unique_lock lock(mutex_);
  const std::uint64_t taken_bytes = written_bytes_ + unwritten_bytes_;
  woken_ = wants_path_ = true;
  changed_.notify_all();
  const auto is_written = [&] { return written_bytes_ >= taken_bytes && !wants_path_; };
  return changed_.wait_for(lock, std::chrono::milliseconds(wait_ms), is_written) ? absolute_path_
                                                                                 : "";
}

bool DiskWriter::close(Millis wait_ms) {
  std::unique_lock lock(mutex_);
  closing_ = woken_ = true;
  changed_.notify_all();
  return changed_.wait_for(lock, std::chrono::milliseconds(wait_ms), [&] { return closed_; });
}

void DiskWriter::work() {
  std::string batch;
  std::unique_lock lock(mutex_);
  while (!closed_) {
    changed_.wait(lock, [&] { return woken_; });
    while (!segment_ends_.empty()) {
      batch += segment_ends_.front();
      segment_ends_.pop_front();
      lock.unlock();
      const size_t done = end_segment(batch);
      lock.lock();
      unwritten_bytes_ -= done;
      written_bytes_ += done;
    }
    woken_ = false;
    const bool is_last = closing_;
    const bool gives_path = wants_path_;
    batch += queue_;
    queue_.clear();
    lock.unlock();

    std::string_view left = batch;
    if (!left.empty()) store(left, is_last);
    if (is_last) tell_path();
    if (storage_ == link::Storage::live_view && left.size() < batch.size())
      owner_.send(link::Message("wrote"));
    // The user has been told why there is nothing to read.
    if (is_last && !left.empty() && os::file_position(tape_.file.get()) < kHeaderBytes)
      owner_.send(link::Message("tape"));
    const size_t written = batch.size() - left.size();
    batch.erase(0, written);

    std::error_code no_folder;
    const std::string path = gives_path ? fs::absolute(current_path(), no_folder) : "";

    lock.lock();
    unwritten_bytes_ -= written;
    written_bytes_ += written;
    if (gives_path) {
      absolute_path_ = path;
      wants_path_ = false;
    }
    closed_ = is_last;
    changed_.notify_all();
  }
}

// What cannot be written now is given up, as the next segment may make room by deleting an old one.
size_t DiskWriter::end_segment(std::string& rest) {
  std::string_view left = rest;
  synced_at_ = {};
  store(left, false);
  tape_ = {};
  return std::exchange(rest, {}).size();
}

void DiskWriter::store(std::string_view& bytes, bool is_last) {
  std::string trouble;
  try {
    write_or_throw(bytes, is_last);
    return;
  } catch (const Error& error) {
    trouble = fmt::format("cannot write {}: {}", tape_.path.string(), error.what());
  }
  // Copying a long tape every second to a disk that is just as full would hurt the job.
  if (warned_ && !is_last) return;
  if (storage_ == link::Storage::history || storage_ == link::Storage::live_view) {
    trouble += "; the history goes on once it can be written";
  } else if (move_elsewhere(bytes, is_last)) {
    trouble += fmt::format("; recording to {} instead", tape_.path.string());
    warned_ = false;  // An earlier warning did not say where the tape is.
  } else {
    trouble += "; the job goes on, and so will the tape once it can be written";
  }
  if (!std::exchange(warned_, true)) owner_.send(link::warning_message(trouble));
}

void DiskWriter::write_or_throw(std::string_view& bytes, bool is_last) {
  if (!tape_.file) {
    if (tape_.path.empty()) tape_.path = choose_path_();
    tape_ = create_tape(tape_.path);
    if (!tape_.note.empty()) owner_.send(link::warning_message(tape_.note));
    tell_path();
  }
  if (const int failure = os::write_draining(tape_.file.get(), bytes))
    throw Error(errno_text(failure));
  if (storage_ == link::Storage::live_view) return;
  // The job's exit does not wait for a sync.
  if (is_last || millis_between(synced_at_, os::steady_now()) < kSyncEveryMs) return;
  synced_at_ = os::steady_now();
  // NFS reports a full disk only here.
  if (const int failure = os::sync_data(tape_.file.get())) throw Error(errno_text(failure));
}

bool DiskWriter::move_elsewhere(std::string_view& bytes, bool is_last) {
  std::vector<std::string> folders{os::environment_value("TMPDIR").value_or(""), "/tmp"};
  // Shared memory is the job's for as long as it runs, and no place for a long tape.
  if (is_last && os::file_position(tape_.file.get()) < kMostBytesInMemory)
    folders.emplace_back("/dev/shm");
  for (const std::string& folder : folders) {
    try {
      if (folder.empty()) continue;
      move_below(folder, bytes);
      return true;
    } catch (const Error&) {
      continue;
    }
  }
  return false;
}

void DiskWriter::move_below(const fs::path& folder, std::string_view& bytes) {
  TapeFile moved = create_temporary_tape(folder, tape_.path);
  try {
    const auto copy = [&](std::string_view piece) { write_or_fail(moved.file, piece); };
    if (const int failure = tape_.file ? os::read_pieces(tape_.file.get(), copy) : 0)
      throw Error(errno_text(failure));
    copy(bytes);
  } catch (const Error&) {
    std::error_code ignored;
    fs::remove_all(moved.path.parent_path(), ignored);
    throw;
  }
  bytes.remove_prefix(bytes.size());
  tape_ = std::move(moved);
  tell_path();
}

// A later run with the same -o moves this tape to another name.
std::string DiskWriter::current_path() const {
  if (!tape_.file || tape_.path.empty()) return "";
  const fs::path open_file = fmt::format("/proc/self/fd/{}", tape_.file.get());
  std::error_code failure;
  const bool in_place = fs::equivalent(open_file, tape_.path, failure);
  const fs::path actual = fs::canonical(open_file, failure);
  return in_place || failure ? tape_.path : actual;
}

void DiskWriter::tell_path() const {
  owner_.send(link::Message("tape").with("path", current_path()));
}

}  // namespace gputape::recorder
