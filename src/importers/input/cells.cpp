#include "importers/input/cells.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"

namespace gputape::importers {
namespace {

// The bytes of the space that opens the text, be it a no-break or a narrow one.
size_t leading_space(std::string_view text) {
  if (text.empty()) return 0;
  if (text[0] == ' ' || text[0] == '\t' || text[0] == '\xA0') return 1;
  if (text[0] == '\xC2' && text.starts_with("\xC2\xA0")) return 2;
  return text[0] == '\xE2' && text.starts_with("\xE2\x80\xAF") ? 3 : 0;
}

std::string_view stripped(std::string_view text) {
  while (const size_t bytes = leading_space(text)) text.remove_prefix(bytes);
  while (!text.empty() && (text.back() == ' ' || text.back() == '\t')) text.remove_suffix(1);
  if (!text.empty() && text.back() == '\xA0' && text.ends_with("\xC2\xA0")) text.remove_suffix(2);
  return text;
}

size_t closing_quote(std::string_view line, size_t opening) {
  size_t at = line.find('"', opening + 1);
  while (at != std::string_view::npos && line.substr(at).starts_with("\"\"")) {
    at = line.find('"', at + 2);
  }
  return at;
}

size_t leading_digits(std::string_view text) {
  size_t count = 0;
  while (count < text.size() && is_digit(text[count])) ++count;
  return count;
}

// Any spelling of a number, by way of the plain one.
std::optional<Quantity> parse_spelt_quantity(std::string_view text, char thousands_mark) {
  std::string plain;
  const auto take = [&](size_t bytes) {
    plain += text.substr(0, bytes);
    text.remove_prefix(bytes);
  };
  if (text.starts_with('+')) text.remove_prefix(1);
  if (text.starts_with('-')) take(1);
  const size_t lead = leading_digits(text);
  const bool may_group = lead >= 1 && lead <= 3 && text[0] != '0';
  take(lead);
  for (char first_mark = 0; may_group && !text.empty();) {
    const char mark = text[0];
    const bool may_be_decimal = mark == '.' || mark == ',';
    const size_t bytes = may_be_decimal || mark == '\'' ? 1 : leading_space(text);
    if (bytes == 0 || leading_digits(text.substr(bytes)) != 3) break;
    if (first_mark != 0 && mark != first_mark) break;
    const std::string_view after = text.substr(bytes + 3);
    const bool more = after.starts_with('.') || after.starts_with(',');
    if (may_be_decimal && mark != thousands_mark && !more && first_mark == 0) break;
    first_mark = mark;
    text.remove_prefix(bytes);
    take(3);
  }
  if (text.starts_with('.') || text.starts_with(',')) {
    plain += '.';
    text.remove_prefix(1);
    take(leading_digits(text));
  }
  if (text.size() > 1 && (text[0] == 'e' || text[0] == 'E')) {
    const size_t sign = text[1] == '+' || text[1] == '-' ? 2 : 1;
    if (const size_t digits = leading_digits(text.substr(sign))) take(sign + digits);
  }
  const std::optional<double> number = parse_number<double>(plain);
  if (!number) return std::nullopt;
  return Quantity{*number, stripped(text)};
}

}  // namespace

std::string_view without_colours(std::string_view line, std::string& buffer) {
  constexpr std::string_view kOpening = "\x1B[";
  if (!contains(line, kOpening)) return line;
  buffer.clear();
  for (size_t at = line.find(kOpening); at != std::string_view::npos; at = line.find(kOpening)) {
    buffer += line.substr(0, at);
    const size_t letter = line.find_first_not_of("0123456789;?", at + kOpening.size());
    line.remove_prefix(letter == std::string_view::npos ? line.size() : letter + 1);
  }
  return buffer += line;
}

void split_cells(std::string_view line, char separator, std::vector<std::string_view>& cells) {
  cells.clear();
  for (size_t at = 0; at <= line.size();) {
    while (at < line.size() && line[at] == ' ') ++at;
    const bool quoted = at < line.size() && line[at] == '"';
    const size_t close = quoted ? closing_quote(line, at) : std::string_view::npos;
    const bool closed = close != std::string_view::npos;
    const size_t end = std::min(line.find(separator, closed ? close : at), line.size());
    cells.push_back(
        stripped(closed ? line.substr(at + 1, close - at - 1) : line.substr(at, end - at)));
    at = end + 1;
  }
}

std::optional<Quantity> parse_quantity(std::string_view cell, char thousands_mark) {
  // Nearly every cell is digits, perhaps two decimals, and perhaps a unit.
  constexpr size_t kExactDigits = 13;
  const size_t digits = leading_digits(cell);
  if (digits == 0 || digits > kExactDigits) return parse_spelt_quantity(cell, thousands_mark);
  std::int64_t scaled = 0;
  for (size_t i = 0; i < digits; ++i) scaled = scaled * 10 + (cell[i] - '0');
  auto number = static_cast<double>(scaled);
  std::string_view rest = cell.substr(digits);
  if (rest.size() >= 3 && rest[0] == '.' && is_digit(rest[1]) && is_digit(rest[2])) {
    const int hundredths = (rest[1] - '0') * 10 + (rest[2] - '0');
    number = static_cast<double>(scaled * 100 + hundredths) / 100;
    rest.remove_prefix(3);
  }
  if (rest.empty()) return Quantity{number, {}};
  if (rest.size() > 1 && rest[0] == ' ' && (rest[1] == '%' || rest[1] >= 'A')) {
    return Quantity{number, rest.substr(1)};
  }
  return parse_spelt_quantity(cell, thousands_mark);
}

char decimal_mark_of(std::string_view cell) {
  const size_t lead = leading_digits(cell);
  if (lead == 0 || lead == cell.size() || (cell[lead] != '.' && cell[lead] != ',')) return 0;
  const size_t decimals = leading_digits(cell.substr(lead + 1));
  const bool may_group = decimals == 3 && lead <= 3 && cell[0] != '0';
  return decimals == 0 || may_group ? '\0' : cell[lead];
}

std::optional<Unit> unit_named(std::string_view name) {
  static constexpr auto kUnits = std::to_array<std::pair<std::string_view, Unit>>({
      {"%", {"%", 1}},
      {"w", {"W", 1}},
      {"mw", {"W", 1e-3}},
      {"kw", {"W", 1e3}},
      {"mib", {"MiB", 1}},
      {"mb", {"MiB", 1}},  // what early drivers called MiB
      {"kib", {"MiB", 1.0 / 1024}},
      {"kb", {"MiB", 1.0 / 1024}},
      {"gib", {"MiB", 1024}},
      {"gb", {"MiB", 1024}},  // scripts get it by dividing nvidia-smi's MiB by 1024
      {"mhz", {"MHz", 1}},
      {"ghz", {"MHz", 1e3}},
      {"c", {"C", 1}},
      {"°c", {"C", 1}},
  });
  std::string lower = ascii_lower(name);
  std::erase(lower, ' ');
  for (const auto& [spelling, unit] : kUnits) {
    if (spelling == lower) return unit;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> parse_mask(std::string_view cell) {
  if (cell.ends_with(".0") || cell.ends_with(",0")) cell.remove_suffix(2);
  if (!cell.starts_with("0x") && !cell.starts_with("0X")) return parse_number<std::uint64_t>(cell);
  std::uint64_t mask = 0;
  const char* end = cell.data() + cell.size();
  const auto [stop, error] = std::from_chars(cell.data() + 2, end, mask, 16);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return mask;
}

std::optional<bool> parse_active(std::string_view cell) {
  const std::string lower = ascii_lower(cell);
  if (lower != "active" && lower != "not active") return std::nullopt;
  return lower == "active";
}

bool is_placeholder(std::string_view cell) {
  if (cell.empty() || (cell.front() == '[' && cell.back() == ']')) return true;
  if (cell.size() > 4 || is_digit(cell[0])) return false;
  static constexpr auto kWords =
      std::to_array<std::string_view>({"-", "n/a", "#n/a", "na", "nan", "null"});
  return std::find(kWords.begin(), kWords.end(), ascii_lower(cell)) != kWords.end();
}

std::string placeholder_reason(std::string_view cell) {
  constexpr size_t kLongestReason = 60;
  const std::string_view inside = cell.starts_with('[') ? cell.substr(1, cell.size() - 2) : "";
  if (is_placeholder(inside)) return "not available";
  return printable(ascii_lower(inside.substr(0, kLongestReason)));
}

}  // namespace gputape::importers
