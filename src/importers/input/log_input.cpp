#include "importers/input/log_input.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <span>

#include "importers/input/limits.hpp"
#include "os/files/fd.hpp"
#include "os/files/files.hpp"

namespace gputape::importers {
namespace {

constexpr size_t kChunkBytes = size_t{64} << 10;
constexpr std::string_view kGzipMagic = "\x1F\x8B";

}  // namespace

struct LogInput::Inflater {
  Inflater() {
    constexpr int kGzipWindowBits = 16 + MAX_WBITS;
    if (inflateInit2(&stream, kGzipWindowBits) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream); }

  z_stream stream{};
  bool is_between_members = true;  // `gzip >> LOG` appends one for each run
  bool needs_input = false;
};

LogInput::LogInput(int fd) : fd_(fd) {
  if (const auto status = os::file_status(fd); status && status->is_regular) {
    size_ =
        std::max<std::int64_t>(0, static_cast<std::int64_t>(status->size) - os::file_position(fd));
  }
  while (!drained_ && stored_.size() < kGzipMagic.size()) read_stored(stored_);
  if (stored_.starts_with(kGzipMagic)) inflater_ = std::make_unique<Inflater>();
}

LogInput::~LogInput() = default;

bool LogInput::read(std::string& bytes) {
  if (inflater_) {
    if (inflater_->needs_input && !drained_ && !read_stored(stored_)) return false;
    unpack(bytes);
    return true;
  }
  if (stored_.empty() && !drained_ && !read_stored(bytes)) return false;
  bytes += stored_;
  stored_.clear();
  ended_ = drained_;
  return true;
}

bool LogInput::read_stored(std::string& bytes) {
  // This also waits for a pipe that was left in non-blocking mode.
  for (bool is_readable = size_.has_value(); !is_readable;) {
    if (is_overdue()) return false;
    const Millis left_ms =
        deadline_ ? std::max<Millis>(0, millis_between(os::steady_now(), *deadline_)) + 1 : -1;
    is_readable = os::wait_readable({fd_}, left_ms)[0];
  }
  const size_t had = bytes.size();
  bytes.resize(had + kChunkBytes);
  const std::ptrdiff_t got = os::read_some(fd_, std::span(bytes).subspan(had));
  if (got < 0 && errno != EINTR && errno != EAGAIN) {
    throw LogError("cannot be read: " + errno_text(errno));
  }
  bytes.resize(had + static_cast<size_t>(std::max<std::ptrdiff_t>(got, 0)));
  bytes_read_ += bytes.size() - had;
  drained_ = got == 0;
  return true;
}

void LogInput::unpack(std::string& bytes) {
  z_stream& stream = inflater_->stream;
  if (inflater_->is_between_members) {
    stored_.erase(0, stored_.find_first_not_of('\0'));
    inflater_->needs_input = stored_.size() < kGzipMagic.size();
    if (inflater_->needs_input && !drained_) return;
    if (!stored_.starts_with(kGzipMagic)) {
      if (!stored_.empty()) note_ = "Skipped what follows the gzip data, which is not compressed.";
      ended_ = true;
      return;
    }
    inflateReset(&stream);
  }
  const size_t had = bytes.size();
  bytes.resize(had + kChunkBytes);
  stream.next_in = reinterpret_cast<Bytef*>(stored_.data());
  stream.avail_in = static_cast<uInt>(stored_.size());
  stream.next_out = reinterpret_cast<Bytef*>(bytes.data() + had);
  stream.avail_out = kChunkBytes;
  const int status = inflate(&stream, Z_SYNC_FLUSH);
  stored_.erase(0, stored_.size() - stream.avail_in);
  bytes.erase(bytes.size() - stream.avail_out);
  if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
    throw LogError(fmt::format(
        "is damaged gzip ({}); copy it again, or save what is left: zcat LOG | gputape import - "
        "-o TAPE",
        stream.msg != nullptr ? stream.msg : "unreadable"));
  }
  inflater_->is_between_members = status == Z_STREAM_END;
  inflater_->needs_input = status != Z_STREAM_END && stream.avail_out > 0;
  if (inflater_->needs_input && drained_) {
    note_ = "The gzip data is cut short; the rows before the cut are kept.";
    ended_ = true;
  }
}

void LogInput::add_notes(Notes& notes) const {
  if (!note_.empty()) notes.push_back(note_);
}

}  // namespace gputape::importers
