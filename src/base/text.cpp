#include "base/text.hpp"

#include <fmt/format.h>
#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace gputape::inline base {
namespace {

struct Character {
  std::int32_t code = 0xFFFD;
  size_t bytes = 1;
  bool valid = false;
};

Character first_character(std::string_view text) {
  utf8proc_int32_t code = 0;
  const auto bytes = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                      std::ssize(text), &code);
  return bytes > 0 ? Character{code, static_cast<size_t>(bytes), true} : Character{};
}

// C0 and C1 controls, line separators and the marks that reorder text.
bool commands_terminal(std::int32_t code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

// wcwidth would need a UTF-8 locale, which batch jobs often lack.
size_t columns_of(std::int32_t code) { return static_cast<size_t>(utf8proc_charwidth(code)); }

// The printable ASCII at its start, which is nearly all of the text that `top` lays out.
std::string_view take_plain(std::string_view& text) {
  const auto end =
      std::find_if(text.begin(), text.end(), [](char of) { return of < ' ' || of > '~'; });
  const std::string_view plain(text.begin(), end);
  text.remove_prefix(plain.size());
  return plain;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  const size_t first = text.find_first_not_of(kBlank);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlank) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (;;) {
    const size_t end = text.find(separator);
    parts.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) text.append(i > 0 ? separator : "").append(parts[i]);
  return text;
}

std::string ascii_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string valid_utf8(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const Character next = first_character(bytes);
    text += next.valid ? bytes.substr(0, next.bytes) : "\uFFFD";
    bytes.remove_prefix(next.bytes);
  }
  return text;
}

std::string to_utf8(std::string bytes, const char* encoding) {
  const iconv_t converter = iconv_open("UTF-8//IGNORE", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw Error(
        fmt::format("this system's iconv cannot read {}; save the file as UTF-8", encoding));
  }
  std::string text(3 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  // It may stop early after it has passed over what is no character.
  for (size_t before = 0; unread > 0 && std::exchange(before, unread) != unread;)
    iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  return text;
}

std::string printable(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    text += take_plain(bytes);
    if (bytes.empty()) break;
    const Character next = first_character(bytes);
    const std::string_view spelling = bytes.substr(0, next.bytes);
    if (next.valid && !commands_terminal(next.code)) {
      text += spelling;
    } else {
      for (const char c : spelling) text += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
    bytes.remove_prefix(next.bytes);
  }
  return text;
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    width += take_plain(text).size();
    if (text.empty()) break;
    const Character next = first_character(text);
    width += columns_of(next.code);
    text.remove_prefix(next.bytes);
  }
  return width;
}

std::string fit_width(std::string_view text, size_t columns) {
  if (display_width(text) <= columns) return std::string(text);
  const std::string_view dots = std::string_view("...").substr(0, columns);
  std::string_view start = text.substr(0, columns - dots.size());
  size_t kept = take_plain(start).size();
  for (size_t width = dots.size() + kept;;) {
    const Character next = first_character(text.substr(kept));
    width += columns_of(next.code);
    if (width > columns) break;
    kept += next.bytes;
  }
  return std::string(text.substr(0, kept)).append(dots);
}

std::string shell_words(const std::vector<std::string>& arguments) {
  std::vector<std::string> words;
  for (const std::string& argument : arguments) {
    if (!argument.empty() && argument.find_first_of(" \t\n'\"\\$`;&|<>()") == std::string::npos) {
      words.push_back(argument);
      continue;
    }
    std::string& quoted = words.emplace_back("'");
    for (const char c : argument) quoted += c == '\'' ? "'\\''" : std::string(1, c);
    quoted += '\'';
  }
  return join(words, " ");
}

std::string short_command(std::vector<std::string> command) {
  // A process that has renamed itself has one word, with spaces.
  if (command.size() == 1 && contains(command.front(), " ")) return command.front();
  if (!command.empty() && command.front().starts_with('/'))
    command.front().erase(0, command.front().rfind('/') + 1);
  return shell_words(command);
}

std::string counted(size_t count, std::string_view noun) {
  const std::string_view plural = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : plural);
}

}  // namespace gputape::inline base
