#include "tape/record.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "tape/bytes.hpp"

namespace gputape::tape {
namespace {

// 0xFF never occurs in UTF-8, so no text on a tape can imitate a record.
constexpr std::string_view kSync = "\xFFGTR";
constexpr size_t kHeadBytes = kSync.size() + 1 + 4;
constexpr size_t kChecksumBytes = 4;
constexpr size_t kLargestPayload = size_t{1} << 24;
constexpr size_t kWindowBytes = size_t{1} << 16;
constexpr size_t kBytesAfterSeek = size_t{1} << 13;

}  // namespace

std::string tape_preamble() {
  ByteWriter out{std::string(kTapeMagic)};
  out.u32(kTapeVersion);
  return out.bytes;
}

std::string frame_record(RecordType type, std::string_view payload) {
  ByteWriter out{std::string(kSync)};
  out.bytes += static_cast<char>(type);
  out.u32(static_cast<std::uint32_t>(payload.size()));
  out.bytes += payload;
  out.u32(crc32(std::string_view(out.bytes).substr(kSync.size())));
  return out.bytes;
}

RecordFile::RecordFile(os::Fd file, std::string name)
    : file_(std::make_shared<os::Fd>(std::move(file))), name_(std::move(name)) {
  const auto status = os::file_status(file_->get());
  if (!status || !status->is_regular) {
    throw Error(fmt::format("cannot read {}: a tape must be a regular file", name_));
  }
  size_ = status->size;
  inode_ = status->inode;
}

bool RecordFile::grow_to(const os::FileStatus& status) {
  if (status.inode != inode_ || status.size < size_) return false;
  size_ = status.size;
  window_.clear();
  return true;
}

void RecordFile::close() {
  if (path_.empty()) path_ = std::filesystem::absolute(name_);
  file_.reset();
  std::string().swap(window_);
}

void RecordFile::reopen() {
  os::Fd file = os::open_without_waiting(path_);
  if (!file) throw Error(fmt::format("cannot read {}: {}", name_, errno_text(errno)));
  if (const auto status = os::file_status(file.get()); !status || status->inode != inode_)
    throw Error(fmt::format("{} was replaced while it was being read; try again", name_));
  file_ = std::make_shared<os::Fd>(std::move(file));
}

std::string_view RecordFile::bytes_at(Offset offset, size_t count) {
  if (offset >= size_) return {};
  count = std::min<Offset>(count, size_ - offset);
  if (offset < window_begin_ || offset + count > window_begin_ + window_.size()) {
    if (!file_) reopen();
    // Rollups lie far apart, so it pays to read far ahead only when reading in sequence.
    const bool is_sequential = offset > window_begin_ && offset <= window_begin_ + window_.size();
    const size_t wanted = std::max(count, is_sequential ? kWindowBytes : kBytesAfterSeek);
    window_begin_ = offset;
    window_.resize(std::min<Offset>(wanted, size_ - offset));
    const std::ptrdiff_t got = os::read_at(file_->get(), window_, offset);
    if (got < 0) throw Error(fmt::format("cannot read {}: {}", name_, errno_text(errno)));
    if (got < std::ssize(window_)) {
      window_.resize(static_cast<size_t>(got));
      size_ = offset + window_.size();
    }
  }
  return std::string_view(window_).substr(offset - window_begin_, count);
}

std::optional<size_t> RecordFile::framed_size_at(Offset offset) {
  const std::string_view head = bytes_at(offset, kHeadBytes);
  if (head.size() < kHeadBytes || !head.starts_with(kSync)) return std::nullopt;
  const size_t length = ByteReader(head.substr(kSync.size() + 1)).u32();
  if (length > kLargestPayload) return std::nullopt;
  return kHeadBytes + length + kChecksumBytes;
}

std::optional<Record> RecordFile::record_at(Offset offset) {
  const auto size = framed_size_at(offset);
  if (!size || offset + *size > size_) return std::nullopt;
  const std::string_view whole = bytes_at(offset, *size);
  if (whole.size() != *size) return std::nullopt;
  const std::string_view checked =
      whole.substr(kSync.size(), *size - kSync.size() - kChecksumBytes);
  if (crc32(checked) != ByteReader(whole.substr(*size - kChecksumBytes)).u32()) return std::nullopt;
  return Record{static_cast<RecordType>(checked[0]), checked.substr(kHeadBytes - kSync.size()),
                offset, offset + *size};
}

Offset RecordFile::pass_over(RecordType type, Offset offset) {
  constexpr size_t kShortestPassed = 8192;
  // Each is taken at its word only if another begins where it ends.
  Offset passed = offset;
  for (std::string head(bytes_at(offset, kHeadBytes));
       head.size() == kHeadBytes && head.starts_with(kSync);) {
    passed = offset;
    const size_t length = ByteReader(std::string_view(head).substr(kSync.size() + 1)).u32();
    if (static_cast<RecordType>(head[kSync.size()]) != type || length < kShortestPassed ||
        length > kLargestPayload)
      break;
    offset += kHeadBytes + length + kChecksumBytes;
    if (offset >= size_ || os::read_at(file_->get(), head, offset) != std::ssize(head)) break;
  }
  return passed;
}

std::optional<Record> RecordFile::next_record(Offset from, Offset before) {
  constexpr size_t kSearchBytes = 4096;
  while (from < std::min(before, size_)) {
    if (auto record = record_at(from)) return record;
    const std::string_view ahead = bytes_at(from + 1, kSearchBytes);
    from += 1 + std::min(ahead.find(kSync[0]), ahead.size());
  }
  return std::nullopt;
}

std::optional<Record> RecordFile::last_record() {
  const Offset from = size_ - std::min<Offset>(size_, kWindowBytes);
  const size_t found = bytes_at(from, kWindowBytes).rfind(kSync);
  const auto record = found == std::string_view::npos ? std::nullopt : record_at(from + found);
  return record && record->end == size_ ? record : std::nullopt;
}

bool RecordFile::is_torn_tail(Offset offset) {
  Offset written_end = size_;
  while (written_end > offset) {
    const size_t count = std::min<Offset>(kWindowBytes, written_end - offset);
    const size_t last = bytes_at(written_end - count, count).find_last_not_of('\0');
    written_end -= last == std::string_view::npos ? count : count - last - 1;
    if (last != std::string_view::npos) break;
  }
  if (written_end < offset + kHeadBytes) return true;
  const auto size = framed_size_at(offset);
  return size && offset + *size > written_end;
}

bool is_tape_file(const std::string& path) {
  if (const auto status = os::file_status(path); !status || !status->is_regular) return false;
  std::string start(kPreambleBytes + kSync.size(), '\0');
  if (os::read_at(os::open_to_read(path).get(), start, 0) < 0) return false;
  // Either sign is enough, so that one damaged byte does not disown a tape.
  return start.starts_with(kTapeMagic) || start.ends_with(kSync);
}

}  // namespace gputape::tape
