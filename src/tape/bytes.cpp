#include "tape/bytes.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace gputape {
namespace {

// Differences wrap, so that any two values have one.
std::uint64_t difference(std::int64_t later, std::int64_t earlier) {
  return static_cast<std::uint64_t>(later) - static_cast<std::uint64_t>(earlier);
}

// Eight tables take eight bytes a step. zlib is not linked, as the executable needs only the C and
// C++ runtimes.
constexpr auto kCrcTables = [] {
  std::array<std::array<std::uint32_t, 256>, 8> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0xEDB88320 : 0);
    tables[0][byte] = crc;
  }
  for (size_t table = 1; table < tables.size(); ++table) {
    for (size_t byte = 0; byte < 256; ++byte) {
      const std::uint32_t before = tables[table - 1][byte];
      tables[table][byte] = (before >> 8) ^ tables[0][before & 0xFF];
    }
  }
  return tables;
}();

}  // namespace

void ByteWriter::u32(std::uint32_t value) {
  for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(value >> shift);
}

void ByteWriter::f64(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  u32(static_cast<std::uint32_t>(bits));
  u32(static_cast<std::uint32_t>(bits >> 32));
}

void ByteWriter::varint(std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  bytes += static_cast<char>(value);
}

void ByteWriter::signed_varint(std::int64_t value) {
  varint((static_cast<std::uint64_t>(value) << 1) ^ static_cast<std::uint64_t>(value >> 63));
}

void ByteWriter::text(std::string_view value) {
  varint(value.size());
  bytes += value;
}

void ByteWriter::packed(std::span<const std::int64_t> values) {
  signed_varint(values[0]);
  if (values.size() == 1) return;
  std::int64_t smallest = INT64_MAX;
  std::int64_t largest = INT64_MIN;
  for (size_t i = 1; i < values.size(); ++i) {
    const auto step = static_cast<std::int64_t>(difference(values[i], values[i - 1]));
    smallest = std::min(smallest, step);
    largest = std::max(largest, step);
  }
  const int width = 64 - std::countl_zero(difference(largest, smallest));
  signed_varint(smallest);
  varint(static_cast<std::uint64_t>(width));

  __uint128_t pending = 0;
  int pending_bits = 0;
  for (size_t i = 1; i < values.size(); ++i) {
    const auto step = static_cast<std::int64_t>(difference(values[i], values[i - 1]));
    pending |= static_cast<__uint128_t>(difference(step, smallest)) << pending_bits;
    for (pending_bits += width; pending_bits >= 8; pending_bits -= 8, pending >>= 8) {
      bytes += static_cast<char>(pending);
    }
  }
  if (pending_bits > 0) bytes += static_cast<char>(pending);
}

std::string_view ByteReader::take(size_t count) {
  if (count > rest_.size()) throw MalformedRecord();
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

std::uint64_t ByteReader::little_endian(size_t count) {
  std::uint64_t value = 0;
  int shift = 0;
  for (const char byte : take(count)) {
    value |= std::uint64_t{static_cast<unsigned char>(byte)} << shift;
    shift += 8;
  }
  return value;
}

std::uint32_t ByteReader::u32() { return static_cast<std::uint32_t>(little_endian(4)); }

double ByteReader::f64() { return std::bit_cast<double>(little_endian(8)); }

std::uint64_t ByteReader::varint(std::uint64_t highest) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<unsigned char>(take(1)[0]);
    if (shift == 63 && byte > 1) break;
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte >= 0x80) continue;
    if (value > highest) break;
    return value;
  }
  throw MalformedRecord();
}

std::int64_t ByteReader::signed_varint() {
  const std::uint64_t zigzag = varint();
  return static_cast<std::int64_t>((zigzag >> 1) ^ (0 - (zigzag & 1)));
}

std::string_view ByteReader::text() { return take(varint()); }

void ByteReader::packed(size_t count, std::vector<std::int64_t>& values) {
  values.resize(count);
  values[0] = signed_varint();
  if (count == 1) return;
  const auto smallest = static_cast<std::uint64_t>(signed_varint());
  const size_t width = varint(64);
  const char* next = take(((count - 1) * width + 7) / 8).data();
  const std::uint64_t mask = width == 64 ? UINT64_MAX : (std::uint64_t{1} << width) - 1;

  auto value = static_cast<std::uint64_t>(values[0]);
  __uint128_t pending = 0;
  size_t pending_bits = 0;
  for (size_t i = 1; i < count; ++i) {
    for (; pending_bits < width; pending_bits += 8) {
      pending |= static_cast<__uint128_t>(static_cast<unsigned char>(*next++)) << pending_bits;
    }
    value += smallest + (static_cast<std::uint64_t>(pending) & mask);
    values[i] = static_cast<std::int64_t>(value);
    pending >>= width;
    pending_bits -= width;
  }
}

std::uint32_t crc32(std::string_view bytes) {
  std::uint32_t crc = 0xFFFFFFFF;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    const std::uint64_t before = crc;
    crc = 0;
    for (size_t i = 0; i < 8; ++i) {
      crc ^= kCrcTables[7 - i][(static_cast<unsigned char>(bytes[i]) ^ (before >> (8 * i))) & 0xFF];
    }
  }
  for (const char byte : bytes) {
    crc = (crc >> 8) ^ kCrcTables[0][(crc ^ static_cast<unsigned char>(byte)) & 0xFF];
  }
  return ~crc;
}

}  // namespace gputape
