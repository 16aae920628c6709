#pragma once

#include <array>
#include <string>
#include <string_view>

#include "importers/input/log_input.hpp"
#include "importers/input/screen.hpp"

namespace gputape::importers {

struct Line {
  std::string_view text;
  LineNumber number = 0;
  bool unended = false;  // stopped by the end of the file or by NULs, so perhaps cut short
};

// Reads UTF-8, UTF-16 or a mixture, with any kind of line end, from a file or pipe, as UTF-8 lines.
// What a program such as `watch` drew on a terminal becomes the lines of its pictures.
class LineReader {
 public:
  // Throws LogError for an archive, a workbook or a like container.
  explicit LineReader(LogInput& input);

  // The next line that is not empty. Its text lasts until the next call. Returns false at the end,
  // and once the input's deadline has passed.
  bool next(Line& line);
  bool ended() const { return has_all_text() && start_ == text_.size(); }

  void set_deadline(SteadyTime deadline) { input_.set_deadline(deadline); }

 private:
  enum class Encoding : std::uint8_t { utf8, utf16_little, utf16_big };

  static std::optional<Encoding> encoding_of(std::string_view bytes);
  bool turn_to_utf16();
  bool turn_to_screen(size_t length);
  bool has_all_text() const { return input_.ended() && !(screen_ && screen_->has_more()); }
  size_t find_end();
  bool read_more();
  bool draw_more();
  void decode();

  LogInput& input_;
  Encoding encoding_ = Encoding::utf8;
  std::optional<Screen> screen_;
  std::string raw_;
  bool opens_line_ = false;  // `raw_` does, so it may be in another encoding
  std::string text_;
  size_t start_ = 0;
  std::array<size_t, 3> clear_to_{};  // from `start_` to here, the text lacks that end of a line
  LineNumber number_ = 1;
  bool after_return_ = false;
};

}  // namespace gputape::importers
