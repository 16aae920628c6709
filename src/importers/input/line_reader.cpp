#include "importers/input/line_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "importers/input/foreign_formats.hpp"
#include "importers/input/limits.hpp"

namespace gputape::importers {
namespace {

constexpr size_t kMagicBytes = 8;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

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
  refuse_if_packed(raw_, input_.is_gzip());
  encoding_ = encoding_of(raw_).value_or(Encoding::utf8);
  decode();
}

// What the start of a line shows, if anything.
std::optional<LineReader::Encoding> LineReader::encoding_of(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || has_zeros_at(bytes, 1)) return Encoding::utf16_little;
  if (bytes.starts_with("\xFE\xFF") || has_zeros_at(bytes, 0)) return Encoding::utf16_big;
  const auto is_ascii = [](char letter) { return letter >= '\t' && letter <= '~'; };
  const std::string_view start = bytes.substr(0, kMagicBytes);
  const bool is_utf8 =
      bytes.starts_with(kByteOrderMark) ||
      (start.size() == kMagicBytes && std::all_of(start.begin(), start.end(), is_ascii));
  return is_utf8 ? std::optional(Encoding::utf8) : std::nullopt;
}

// PowerShell appends UTF-16 to a file of any encoding. Returns whether the next line is such.
bool LineReader::turn_to_utf16() {
  const Encoding found = encoding_of(std::string_view(text_).substr(start_)).value_or(encoding_);
  if (found == Encoding::utf8) return false;
  encoding_ = found;
  raw_ = text_.substr(start_);
  text_.resize(start_);
  clear_to_ = {};
  decode();
  return true;
}

// `script` keeps a few prompts before the command too. Returns whether the next line opens a
// screen.
bool LineReader::turn_to_screen(size_t length) {
  constexpr LineNumber kLatestLine = 100;
  if (number_ > kLatestLine || screen_ || encoding_ != Encoding::utf8) return false;
  const std::string_view rest = std::string_view(text_).substr(start_);
  if (!Screen::opens_in(rest.substr(0, length))) return false;
  screen_.emplace().feed(rest);
  text_.resize(start_);
  clear_to_ = {};
  return true;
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
    if (turn_to_screen(length)) continue;
    if (length > kLongestLogLine) {
      throw LogError(fmt::format("is no log: line {} is longer than the limit of {} MiB", number_,
                                 kLongestLogLine >> 20));
    }
    const bool open = end == text_.size();
    if (open && !has_all_text()) {
      if (!read_more()) return false;
      continue;
    }
    if (open && length == 0) return false;

    const char ending = open ? '\0' : text_[end];
    if (!open && ending == '\0' && length <= kMagicBytes / 2 && encoding_ == Encoding::utf8 &&
        !screen_) {
      if (text_.size() - start_ < kMagicBytes && !input_.ended()) {
        const bool has_read = read_more();
        clear_to_ = {};
        if (!has_read) return false;
        continue;
      }
      if (turn_to_utf16()) continue;
    }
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
  if (screen_) return draw_more();
  if (encoding_ == Encoding::utf8) return input_.read(text_);
  if (!input_.read(raw_)) return false;
  decode();
  return true;
}

bool LineReader::draw_more() {
  if (!screen_ || screen_->draw(text_, input_.ended()) || input_.ended()) return true;
  raw_.clear();
  if (!input_.read(raw_)) return false;
  screen_->feed(raw_);
  return true;
}

void LineReader::decode() {
  size_t done = 0;
  const auto transcode_to = [&](size_t end) {
    if (end == done) return;
    text_ += to_utf8(raw_.substr(done, end - done),
                     encoding_ == Encoding::utf16_little ? "UTF-16LE" : "UTF-16BE");
    done = end;
  };
  size_t at = 0;
  for (; encoding_ != Encoding::utf8 && at + 1 < raw_.size(); at += 2) {
    if (opens_line_) {
      const std::string_view start = std::string_view(raw_).substr(at, kMagicBytes);
      const std::optional<Encoding> found = encoding_of(start);
      if (!found && start.size() < kMagicBytes && !input_.ended()) break;
      if (found && found != encoding_) transcode_to(at);
      encoding_ = found.value_or(encoding_);
      if (encoding_ == Encoding::utf8) break;
    }
    const size_t high = encoding_ == Encoding::utf16_little ? 1 : 0;
    opens_line_ = raw_[at + high] == '\0' && raw_[at + 1 - high] == '\n';
  }
  transcode_to(at);
  raw_.erase(0, at);
  if (encoding_ != Encoding::utf8) return;
  text_ += raw_;
  raw_.clear();
}

}  // namespace gputape::importers
