#include "tape/bytes.hpp"

#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace gputape::tape {
namespace {

// Differences wrap, so that any two values have one.
std::uint64_t difference(std::int64_t later, std::int64_t earlier) {
  return static_cast<std::uint64_t>(later) - static_cast<std::uint64_t>(earlier);
}

// Fields up to this wide lie within one word, wherever in a byte they begin.
constexpr size_t kWidestInWord = std::endian::native == std::endian::little ? 56 : 0;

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
  const auto width = static_cast<size_t>(64 - std::countl_zero(difference(largest, smallest)));
  signed_varint(smallest);
  varint(width);
  if (width == 0) return;

  const size_t begin = bytes.size();
  const size_t length = packed_bytes(values.size(), width);
  bytes.resize(begin + length + sizeof(std::uint64_t));
  char* next = &bytes[begin];
  const auto field = [&](size_t i) {
    return difference(static_cast<std::int64_t>(difference(values[i], values[i - 1])), smallest);
  };
  size_t pending_bits = 0;
  if (width <= kWidestInWord) {
    std::uint64_t pending = 0;
    for (size_t i = 1; i < values.size(); ++i) {
      pending |= field(i) << pending_bits;
      std::memcpy(next, &pending, sizeof(pending));
      pending_bits += width;
      next += pending_bits / 8;
      pending >>= pending_bits / 8 * 8;
      pending_bits %= 8;
    }
  } else {
    __uint128_t pending = 0;
    for (size_t i = 1; i < values.size(); ++i) {
      pending |= static_cast<__uint128_t>(field(i)) << pending_bits;
      for (pending_bits += width; pending_bits >= 8; pending_bits -= 8, pending >>= 8) {
        *next++ = static_cast<char>(pending);
      }
    }
    *next = static_cast<char>(pending);
  }
  bytes.resize(begin + length);
}

std::uint64_t ByteReader::little_endian(size_t count) {
  const std::string_view bytes = take(count);
  std::uint64_t value = 0;
  for (size_t i = 0; i < count; ++i) {
    value |= std::uint64_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  }
  return value;
}

std::uint32_t ByteReader::u32() { return static_cast<std::uint32_t>(little_endian(4)); }

double ByteReader::f64() { return std::bit_cast<double>(little_endian(8)); }

std::uint64_t ByteReader::long_varint(std::uint64_t highest) {
  std::uint64_t value = 0;
#pragma GCC unroll 10
  for (size_t i = 0; i < 10; ++i) {
    if (i == rest_.size()) break;
    const auto byte = static_cast<unsigned char>(rest_[i]);
    if (i == 9 && byte > 1) break;
    value |= std::uint64_t{byte & 0x7FU} << (7 * i);
    if (byte >= 0x80) continue;
    if (value > highest) break;
    rest_.remove_prefix(i + 1);
    return value;
  }
  throw MalformedRecord();
}

std::string_view ByteReader::text() { return take(varint()); }

void ByteReader::skip_varints(size_t count) {
  // Each has at least one byte, and only its last lacks the top bit.
  while (count > 0) {
    size_t ended = 0;
    for (const char byte : take(count)) ended += static_cast<unsigned char>(byte) < 0x80 ? 1 : 0;
    count -= ended;
  }
}

void ByteReader::unpack_rest(std::span<std::int64_t> values) {
  const auto smallest = static_cast<std::uint64_t>(signed_varint());
  const size_t width = varint(64);
  const char* next = take(packed_bytes(values.size(), width)).data();
  const std::uint64_t mask = width == 64 ? UINT64_MAX : (std::uint64_t{1} << width) - 1;
  auto value = static_cast<std::uint64_t>(values[0]);

  // Whole words can be read wherever the payload goes on behind the fields.
  if (width <= kWidestInWord && rest_.size() >= sizeof(std::uint64_t)) {
    for (size_t i = 1, bit = 0; i < values.size(); ++i, bit += width) {
      std::uint64_t word = 0;
      std::memcpy(&word, next + bit / 8, sizeof(word));
      value += smallest + (word >> bit % 8 & mask);
      values[i] = static_cast<std::int64_t>(value);
    }
    return;
  }
  __uint128_t pending = 0;
  size_t pending_bits = 0;
  for (size_t i = 1; i < values.size(); ++i) {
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
  const auto* begin = reinterpret_cast<const Bytef*>(bytes.data());
  return static_cast<std::uint32_t>(crc32_z(0, begin, bytes.size()));
}

}  // namespace gputape::tape
