#include "importers/line_reader.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>

#include "importers/foreign_formats.hpp"
#include "importers/limits.hpp"

namespace gputape {
namespace {

constexpr size_t kChunkBytes = size_t{64} << 10;
constexpr size_t kMagicBytes = 8;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Surrogates are replaced: no cell that is read needs them.
void append_utf8(std::string& text, unsigned unit) {
  if (unit >= 0xD800 && unit <= 0xDFFF) unit = 0xFFFD;
  if (unit < 0x80) {
    text += static_cast<char>(unit);
    return;
  }
  if (unit < 0x800) {
    text += static_cast<char>(0xC0 | unit >> 6);
  } else {
    text += static_cast<char>(0xE0 | unit >> 12);
    text += static_cast<char>(0x80 | (unit >> 6 & 0x3F));
  }
  text += static_cast<char>(0x80 | (unit & 0x3F));
}

// Whether the text opens as ASCII in UTF-16 does, with the zero byte at that place of each pair.
bool has_zeros_at(std::string_view bytes, size_t place) {
  if (bytes.size() < kMagicBytes) return false;
  for (size_t i = 0; i < kMagicBytes; ++i) {
    if ((bytes[i] == '\0') != (i % 2 == place)) return false;
  }
  return true;
}

bool ends_line(char letter) {
  return static_cast<unsigned char>(letter) <= '\r' &&
         (letter == '\n' || letter == '\r' || letter == '\0');
}

}  // namespace

LineReader::LineReader(int fd) : fd_(fd) {
  while (!ended_ && raw_.size() < kMagicBytes) read_more();
  refuse_if_packed(raw_);
  if (raw_.starts_with("\xFF\xFE") || has_zeros_at(raw_, 1)) encoding_ = Encoding::utf16_little;
  if (raw_.starts_with("\xFE\xFF") || has_zeros_at(raw_, 0)) encoding_ = Encoding::utf16_big;
  decode();
}

std::optional<Line> LineReader::next() {
  size_t length = 0;
  while (true) {
    const std::string_view rest = std::string_view(text_).substr(start_);
    const char* stop = rest.data() + length;
    for (const char* end = rest.data() + rest.size(); stop != end && !ends_line(*stop);) ++stop;
    length = static_cast<size_t>(stop - rest.data());
    if (length > kLongestLogLine) {
      throw LogError(fmt::format("is no CSV log: line {} is longer than the limit of {} MiB",
                                 number_, kLongestLogLine >> 20));
    }
    const bool open = length == rest.size();
    if (open && !ended_) {
      text_.erase(0, start_);
      start_ = 0;
      read_more();
      decode();
      continue;
    }
    if (rest.empty()) return std::nullopt;

    const char ending = open ? '\0' : *stop;
    Line line{rest.substr(0, length), number_, ending == '\0'};
    start_ += open ? length : length + 1;
    const bool ends_pair = ending == '\n' && after_return_ && length == 0;
    if (ending != '\0' && !ends_pair) ++number_;
    after_return_ = ending == '\r';
    // Files that were joined have a mark at the start of each.
    if (line.text.starts_with(kByteOrderMark)) line.text.remove_prefix(kByteOrderMark.size());
    if (!line.text.empty()) return line;
    length = 0;
  }
}

void LineReader::read_more() {
  const size_t had = raw_.size();
  raw_.resize(had + kChunkBytes);
  ssize_t got = 0;
  do {
    got = ::read(fd_, raw_.data() + had, kChunkBytes);
  } while (got < 0 && errno == EINTR);
  if (got < 0) throw LogError("cannot be read: " + errno_text(errno));
  raw_.resize(had + static_cast<size_t>(got));
  ended_ = got == 0;
}

void LineReader::decode() {
  if (encoding_ == Encoding::utf8) {
    text_ += raw_;
    raw_.clear();
    return;
  }
  const size_t high = encoding_ == Encoding::utf16_little ? 1 : 0;
  const auto byte = [this](size_t i) { return unsigned{static_cast<unsigned char>(raw_[i])}; };
  size_t at = 0;
  for (; at + 1 < raw_.size(); at += 2) {
    append_utf8(text_, byte(at + high) << 8 | byte(at + 1 - high));
  }
  raw_.erase(0, at);
}

}  // namespace gputape
