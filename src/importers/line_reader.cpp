#include "importers/line_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "importers/foreign_formats.hpp"
#include "importers/limits.hpp"

namespace gputape {
namespace {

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

}  // namespace

LineReader::LineReader(LogInput& input) : input_(input) {
  while (!input_.ended() && raw_.size() < kMagicBytes) input_.read(raw_);
  refuse_if_packed(raw_);
  if (raw_.starts_with("\xFF\xFE") || has_zeros_at(raw_, 1)) encoding_ = Encoding::utf16_little;
  if (raw_.starts_with("\xFE\xFF") || has_zeros_at(raw_, 0)) encoding_ = Encoding::utf16_big;
  decode();
}

// An end that the text does not use is looked for once in each chunk, and not in each line.
inline size_t LineReader::find_end() {
  constexpr std::array<char, 3> kEnds{'\n', '\r', '\0'};
  const std::string_view text = text_;
  size_t end = text_.size();
  for (size_t kind = 0; kind < kEnds.size(); ++kind) {
    size_t& at = clear_to_[kind];
    at = std::max(at, start_);
    if (at < end && text[at] != kEnds[kind]) at = std::min(text.find(kEnds[kind], at), text.size());
    end = std::min(end, at);
  }
  return end;
}

bool LineReader::next(Line& line) {
  while (true) {
    const size_t end = find_end();
    const size_t length = end - start_;
    if (length > kLongestLogLine) {
      throw LogError(fmt::format("is no log: line {} is longer than the limit of {} MiB", number_,
                                 kLongestLogLine >> 20));
    }
    const bool open = end == text_.size();
    if (open && !input_.ended()) {
      if (!read_more()) return false;
      continue;
    }
    if (open && length == 0) return false;

    const char ending = open ? '\0' : text_[end];
    line = {{text_.data() + start_, length}, number_, ending == '\0'};
    start_ = open ? end : end + 1;
    const bool ends_pair = ending == '\n' && after_return_ && length == 0;
    if (ending != '\0' && !ends_pair) ++number_;
    after_return_ = ending == '\r';
    // Files that were joined have a mark at the start of each.
    if (length > 0 && line.text[0] == kByteOrderMark[0] && line.text.starts_with(kByteOrderMark))
      line.text.remove_prefix(kByteOrderMark.size());
    if (!line.text.empty()) return true;
  }
}

bool LineReader::read_more() {
  text_.erase(0, start_);
  start_ = 0;
  clear_to_.fill(text_.size());
  if (encoding_ == Encoding::utf8) return input_.read(text_);
  if (!input_.read(raw_)) return false;
  decode();
  return true;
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
