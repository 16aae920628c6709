#include "importers/input/screen.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "importers/input/cells.hpp"

namespace gputape::importers {
namespace {

constexpr char kEscape = '\x1B';
constexpr size_t kMostScreenRows = 500;
constexpr size_t kMostScreenColumns = 1000;
constexpr size_t kLongestCode = 64;

}  // namespace

// Curses begins by making all rows scroll, as in ESC [1;24r.
bool Screen::opens_in(std::string_view text) {
  constexpr std::string_view kOpening = "\x1B[1;";
  for (size_t at = text.find(kOpening); at != std::string_view::npos;
       at = text.find(kOpening, at + 1)) {
    if (parse_code(text.substr(at)).value_or(Code{}).letter == 'r') return true;
  }
  return false;
}

// Nothing if the bytes end within it. Any but a control sequence has no letter, except that ESC M
// is given as '^'.
std::optional<Screen::Code> Screen::parse_code(std::string_view bytes) {
  if (bytes.size() < 2) return std::nullopt;
  Code code{2, bytes[1] == 'M' ? '^' : '\0', false, {0}};
  if (bytes[1] == '(' || bytes[1] == ')') code.length = 3;
  if (bytes[1] != '[') return code.length <= bytes.size() ? std::optional(code) : std::nullopt;
  for (const char letter : bytes.substr(2, kLongestCode)) {
    ++code.length;
    if (is_digit(letter)) {
      const size_t number = code.numbers.back() * 10 + static_cast<size_t>(letter - '0');
      code.numbers.back() = std::min<size_t>(number, 9999);
    } else if (letter == ';') {
      code.numbers.push_back(0);
    } else if (letter == '?') {
      code.is_private = true;
    } else {
      code.letter = letter;
      return code;
    }
  }
  return code.length == 2 + kLongestCode ? std::optional(code) : std::nullopt;
}

void Screen::feed(std::string_view bytes) {
  if (bytes.empty()) return;
  bytes_.erase(0, done_);
  bytes_ += bytes;
  done_ = 0;
}

bool Screen::draw(std::string& text, bool is_last) {
  const size_t had = text.size();
  while (done_ < bytes_.size() && text.size() == had) {
    const std::string_view rest = std::string_view(bytes_).substr(done_);
    if (rest[0] != kEscape) {
      const size_t length = rows_.empty() ? std::min(rest.find(kEscape), rest.size()) : 1;
      if (rows_.empty()) {
        text += rest.substr(0, length);
      } else {
        take_byte(rest[0], text);
      }
      done_ += length;
    } else if (const std::optional<Code> code = parse_code(rest)) {
      obey(*code, text);
      done_ += code->length;
    } else {
      if (is_last) done_ = bytes_.size();
      break;
    }
  }
  if (is_last && text.size() == had) show(text);
  return text.size() > had;
}

void Screen::obey(const Code& code, std::string& text) {
  constexpr size_t kAlternateScreen = 1049;
  if (code.is_private) {
    if (code.letter != 'l' || code.number(0) != kAlternateScreen) return;
    show(text);
    rows_.clear();
    return;
  }
  if (code.letter == 'r') {
    bottom_ = std::min(code.number(1, std::max<size_t>(rows_.size(), 1)), kMostScreenRows) - 1;
    top_ = std::min(code.number(0) - 1, bottom_);
    rows_.resize(std::max(rows_.size(), bottom_ + 1));
    move_to(0, 0);
  }
  if (rows_.empty()) return;
  // Whole rows are moved or erased before anything of a new picture is written.
  if (contains("JLMST^", {&code.letter, 1})) show(text);
  const size_t count = code.number(0);
  switch (code.letter) {
    case 'H':
    case 'f':
      return move_to(count - 1, code.number(1) - 1);
    case 'd':
      return move_to(count - 1, column_);
    case 'G':
      return move_to(row_, count - 1);
    case 'A':
      return move_to(row_ - std::min(row_, count), column_);
    case 'B':
      return move_to(row_ + count, column_);
    case 'C':
      return move_to(row_, column_ + count);
    case 'D':
      return move_to(row_, column_ - std::min(column_, count));
    case 'L':
      return scroll(row_, count, false);
    case 'M':
      return scroll(row_, count, true);
    case 'S':
      return scroll(top_, count, true);
    case 'T':
      return scroll(top_, count, false);
    case '^':
      return row_ == top_ ? scroll(top_, 1, false) : move_to(row_ - std::min(row_, count), column_);
    case 'b':
      for (size_t i = 0; i < count && column_ < kMostScreenColumns; ++i) put(put_letter_, text);
      return;
    case 'J':
      for (size_t row = code.number(0, 0) == 0 ? row_ + 1 : 0; row < rows_.size(); ++row) {
        rows_[row].clear();
      }
      [[fallthrough]];
    default:
      return edit_row(code);
  }
}

void Screen::edit_row(const Code& code) {
  std::string& row = rows_[row_];
  const size_t at = std::min(column_, row.size());
  const size_t count = std::min(code.number(0), row.size() - at);
  if (code.letter == 'K' && code.number(0, 0) != 0) {
    const size_t blank = code.number(0) == 1 ? std::min(at + 1, row.size()) : row.size();
    row.replace(0, blank, blank, ' ');
  } else if (code.letter == 'K' || code.letter == 'J') {
    row.resize(at);
  } else if (code.letter == 'X') {
    row.replace(at, count, count, ' ');
  } else if (code.letter == 'P') {
    row.erase(at, count);
  } else if (code.letter == '@') {
    row.insert(at, code.number(0), ' ');
    row.resize(std::min(row.size(), kMostScreenColumns));
  }
}

void Screen::take_byte(char byte, std::string& text) {
  constexpr size_t kTabColumns = 8;
  const auto value = static_cast<unsigned char>(byte);
  if (byte == '\r') {
    column_ = 0;
  } else if (byte == '\n' && row_ == bottom_) {
    scroll(top_, 1, true);
  } else if (byte == '\n') {
    move_to(row_ + 1, column_);
  } else if (byte == '\b') {
    column_ -= std::min<size_t>(column_, 1);
  } else if (byte == '\t') {
    move_to(row_, (column_ / kTabColumns + 1) * kTabColumns);
  } else if (value >= ' ' && (value & 0xC0) != 0x80) {
    // A character takes one column, however many bytes it has.
    put(value < 0x80 ? byte : '?', text);
  }
}

// A picture is written from the top down, so going back begins the next.
void Screen::put(char letter, std::string& text) {
  if (row_ < put_row_ || (row_ == first_put_row_ && column_ <= put_column_)) show(text);
  if (column_ >= kMostScreenColumns) return;
  if (!first_put_row_) first_put_row_ = row_;
  put_row_ = row_;
  put_column_ = column_;
  put_letter_ = letter;
  std::string& row = rows_[row_];
  if (row.size() <= column_) row.resize(column_ + 1, ' ');
  row[column_++] = letter;
}

void Screen::move_to(size_t row, size_t column) {
  row_ = std::min(row, rows_.size() - 1);
  column_ = std::min(column, kMostScreenColumns);
}

void Screen::scroll(size_t top, size_t count, bool is_up) {
  if (top > bottom_) return;
  const auto begin = rows_.begin() + static_cast<std::ptrdiff_t>(top);
  const auto end = rows_.begin() + static_cast<std::ptrdiff_t>(bottom_ + 1);
  const auto lost = std::min(static_cast<std::ptrdiff_t>(count), end - begin);
  std::fill_n(is_up ? begin : end - lost, lost, std::string());
  std::rotate(begin, is_up ? begin + lost : end - lost, end);
}

void Screen::show(std::string& text) {
  if (!first_put_row_) return;
  first_put_row_.reset();
  for (const std::string& row : rows_) text.append(row) += '\n';
}

}  // namespace gputape::importers
