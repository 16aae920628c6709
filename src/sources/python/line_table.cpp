#include "sources/python/line_table.hpp"

#include <limits>

namespace gputape::sources::python {
namespace {

// Each pair of bytes moves the address, in bytes, and then the line.
std::int64_t line_in_39(std::string_view table, std::int64_t line, std::uint64_t position) {
  std::uint64_t address = 0;
  for (size_t i = 0; i + 1 < table.size(); i += 2) {
    address += static_cast<std::uint8_t>(table[i]);
    if (address > position * 2) break;
    line += static_cast<std::int8_t>(table[i + 1]);
  }
  return line;
}

// Each pair gives the length of a range, and how far its line is from the last.
std::int64_t line_in_310(std::string_view table, std::int64_t line, std::uint64_t position) {
  constexpr std::int8_t kNoLine = -128;
  std::uint64_t end = 0;
  for (size_t i = 0; i + 1 < table.size(); i += 2) {
    const auto step = static_cast<std::int8_t>(table[i + 1]);
    if (step != kNoLine) line += step;
    end += static_cast<std::uint8_t>(table[i]);
    if (end > position * 2) return step == kNoLine ? 0 : line;
  }
  return 0;
}

// Six bits a byte, the lowest first. The lowest bit of the whole is the sign.
std::int64_t signed_varint(std::string_view bytes) {
  std::int64_t value = 0;
  for (size_t i = 0; i < bytes.size() && i < 6; ++i) {
    value |= static_cast<std::int64_t>(bytes[i] & 63) << (6 * i);
    if ((bytes[i] & 64) == 0) break;
  }
  return value & 1 ? -(value >> 1) : value >> 1;
}

// Only an entry's first byte has its top bit set. It holds the entry's form and its length.
std::int64_t line_in_311(std::string_view table, std::int64_t line, std::uint64_t position) {
  constexpr int kSameLine = 10;  // the next two are one and two lines on
  constexpr int kNoColumns = 13;
  constexpr int kLong = 14;
  constexpr int kNoLocation = 15;
  std::uint64_t end = 0;
  for (size_t i = 0; i < table.size(); ++i) {
    const auto first = static_cast<std::uint8_t>(table[i]);
    if (first < 0x80) continue;
    const int form = first >> 3 & 15;
    if (form > kSameLine && form < kNoColumns) line += form - kSameLine;
    if (form == kNoColumns || form == kLong) line += signed_varint(table.substr(i + 1));
    end += (first & 7) + 1;
    if (end > position) return form == kNoLocation ? 0 : line;
  }
  return 0;
}

}  // namespace

int line_at(int minor, std::string_view table, int first_line, std::uint32_t position) {
  const auto decode = minor == 9 ? line_in_39 : minor == 10 ? line_in_310 : line_in_311;
  const std::int64_t line = decode(table, first_line, position);
  return line > 0 && line <= std::numeric_limits<int>::max() ? static_cast<int>(line) : 0;
}

}  // namespace gputape::sources::python
