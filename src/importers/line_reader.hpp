#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "importers/notes.hpp"

namespace gputape {

struct Line {
  std::string_view text;
  LineNumber number = 0;
  bool unended = false;  // stopped by the end of the file or by NULs, so perhaps cut short
};

// Reads UTF-8 or UTF-16 text with any kind of line end from a file or pipe, as UTF-8 lines.
class LineReader {
 public:
  // Throws LogError for a compressed file or a workbook.
  explicit LineReader(int fd);

  // The next line that is not empty. Its text lasts until the next call.
  std::optional<Line> next();

 private:
  enum class Encoding : std::uint8_t { utf8, utf16_little, utf16_big };

  void read_more();
  void decode();

  int fd_;
  Encoding encoding_ = Encoding::utf8;
  bool ended_ = false;
  std::string raw_;
  std::string text_;
  size_t start_ = 0;
  LineNumber number_ = 1;
  bool after_return_ = false;
};

}  // namespace gputape
