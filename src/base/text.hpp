#pragma once

#include <charconv>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gputape::inline base {

std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string ascii_lower(std::string_view text);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// The number that is all of `text`, in any locale. An integer may be given a base.
template <class Number, class... Base>
std::optional<Number> parse_number(std::string_view text, Base... base) {
  Number value{};
  const char* begin = std::to_address(text.begin());
  const char* end = begin + text.size();
  const auto [stop, error] = std::from_chars(begin, end, value, base...);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return value;
}

// Any bytes as valid UTF-8: each byte that is not part of a character becomes U+FFFD.
std::string valid_utf8(std::string_view bytes);

// From an encoding as iconv names it. What is no character there is left out.
std::string to_utf8(std::string bytes, const char* encoding);

// Text that cannot command a terminal: controls and invalid bytes are spelt as \xNN.
std::string printable(std::string_view bytes);

// Terminal columns taken by printable text.
size_t display_width(std::string_view text);

// Printable text cut to `columns`, ending in "..." if anything was cut.
std::string fit_width(std::string_view text, size_t columns);

// Arguments as one would type them in a shell.
std::string shell_words(const std::vector<std::string>& arguments);

// The same, but that an absolute path to the program is cut to its name: that of an environment's
// Python would leave no room for the script.
std::string short_command(std::vector<std::string> command);

// "1 GPU", "2 GPUs"
std::string counted(size_t count, std::string_view noun);

}  // namespace gputape::inline base
