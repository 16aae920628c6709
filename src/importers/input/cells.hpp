#pragma once

// The cells of a CSV line, as nvidia-smi writes them and as spreadsheets save them again.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gputape::importers {

inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
inline bool starts_with_digit(std::string_view text) { return !text.empty() && is_digit(text[0]); }

// Without the codes that colour it on a terminal, as `grep --color` and `ssh -t` leave them. The
// result may lie in `buffer`.
std::string_view without_colours(std::string_view line, std::string& buffer);

// Cells lose their quotes and surrounding space.
void split_cells(std::string_view line, char separator, std::vector<std::string_view>& cells);

struct Quantity {
  double number = 0;
  std::string_view unit;  // whatever follows the number
};

// "631.95 W", "631,95", "1.234,5". A lone mark before three digits ("19,818") separates thousands
// if it is the `thousands_mark`, and decimals otherwise.
std::optional<Quantity> parse_quantity(std::string_view cell, char thousands_mark = 0);

// The point or comma of a number that has one, if that can only be a decimal mark; else 0.
char decimal_mark_of(std::string_view cell);

struct Unit {
  std::string_view base;  // as in the metric table
  double factor = 1;
};

std::optional<Unit> unit_named(std::string_view name);

// "0x0000000000000004", or decimal: "4", or "4.0" as pandas saves a column with holes.
std::optional<std::uint64_t> parse_mask(std::string_view cell);

// "Active" or "Not Active".
std::optional<bool> parse_active(std::string_view cell);

// Empty, "-", "N/A" or anything in brackets.
bool is_placeholder(std::string_view cell);

// "not supported" for "[Not Supported]".
std::string placeholder_reason(std::string_view cell);

}  // namespace gputape::importers
