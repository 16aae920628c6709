#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gputape::importers {

// Replays what `watch` sent to a terminal. After its first picture it sends only the characters
// that changed, so each reading has to be put together on a screen.
class Screen {
 public:
  // Whether a curses program takes over the terminal in this text.
  static bool opens_in(std::string_view text);

  void feed(std::string_view bytes);

  // Appends the lines of the next picture, and any text before it that was for no screen. Returns
  // false if that takes more bytes. If none will come, the picture so far is the last.
  bool draw(std::string& text, bool is_last);

  bool has_more() const { return done_ < bytes_.size() || first_put_row_; }

 private:
  struct Code {
    size_t length = 0;
    char letter = 0;  // that ends it
    bool is_private = false;
    std::vector<size_t> numbers;

    size_t number(size_t place, size_t usual = 1) const {
      return place < numbers.size() && numbers[place] > 0 ? numbers[place] : usual;
    }
  };

  static std::optional<Code> parse_code(std::string_view bytes);
  void obey(const Code& code, std::string& text);
  void edit_row(const Code& code);
  void take_byte(char byte, std::string& text);
  void put(char letter, std::string& text);
  void move_to(size_t row, size_t column);
  void scroll(size_t top, size_t count, bool is_up);
  void show(std::string& text);

  std::string bytes_;
  size_t done_ = 0;
  std::vector<std::string> rows_;  // none while text is for no screen
  size_t row_ = 0;
  size_t column_ = 0;
  // The rows that scroll.
  size_t top_ = 0;
  size_t bottom_ = 0;
  // Of the picture that has not been shown yet.
  std::optional<size_t> first_put_row_;
  size_t put_row_ = 0;
  size_t put_column_ = 0;
  char put_letter_ = ' ';
};

}  // namespace gputape::importers
