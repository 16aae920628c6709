#include "recorder/storage/disk_writer.hpp"

#include <thread>

namespace gputape::recorder {

DiskWriter::DiskWriter(os::Fd file, TapeStore::ChoosePath choose_path, const os::Channel& owner,
                       link::Storage storage)
    : owner_(owner), store_(std::move(file), std::move(choose_path), owner, storage) {
  std::thread([this] { work(); }).detach();
}

bool DiskWriter::take(std::string_view bytes, tape::RecordType type) {
  constexpr size_t kWorthWakingBytes = size_t{256} << 10;
  const std::lock_guard lock(mutex_);
  if (closing_) return false;
  if (!QueueRoom().admits(type, unwritten_bytes_)) {
    if (!std::exchange(has_refused_, true)) {
      owner_.send(
          link::warning_message("the tape's disk does not keep up, so marks are dropped, and "
                                "readings too if it goes on; the "
                                "summary will count them"));
    }
    return false;
  }
  if (bytes.starts_with(tape::kTapeMagic) && written_bytes_ + unwritten_bytes_ > 0) {
    segment_ends_.push_back(std::exchange(queue_, {}));
  }
  queue_ += bytes;
  unwritten_bytes_ += bytes.size();
  if (queue_.size() > kWorthWakingBytes && !std::exchange(woken_, true)) changed_.notify_all();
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
      const std::string rest = std::exchange(batch, {}) + segment_ends_.front();
      segment_ends_.pop_front();
      lock.unlock();
      store_.end_segment(rest);
      lock.lock();
      unwritten_bytes_ -= rest.size();
      written_bytes_ += rest.size();
    }
    woken_ = false;
    const bool is_last = closing_;
    const bool gives_path = wants_path_;
    std::string more = std::exchange(queue_, {});
    lock.unlock();

    if (batch.empty()) batch.swap(more);
    batch += more;
    std::string_view left = batch;
    store_.store(left, is_last);
    const size_t written = batch.size() - left.size();
    batch.erase(0, written);

    std::error_code no_folder;
    const std::string path =
        gives_path ? std::filesystem::absolute(store_.current_path(), no_folder) : "";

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

}  // namespace gputape::recorder
