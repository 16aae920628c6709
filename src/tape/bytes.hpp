#pragma once

// The primitive encodings of docs/tape-format.md.

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace gputape::tape {

// A payload that passed its checksum but breaks the format.
class MalformedRecord : public std::runtime_error {
 public:
  MalformedRecord() : std::runtime_error("malformed record") {}
};

// No time, interval or length of time on a tape exceeds this, so sums of them cannot overflow.
inline constexpr std::int64_t kLongestTime = std::int64_t{1} << 46;

// Readings lie from minus this to just below it, so that a sum over all sources cannot overflow.
inline constexpr std::int64_t kReadingLimit = std::int64_t{1} << 50;

// With no branch for each value, as a long tape has some hundred million.
constexpr bool are_readings(std::span<const std::int64_t> values) {
  std::uint64_t bits = 0;
  for (const std::int64_t value : values) bits |= static_cast<std::uint64_t>(value) + kReadingLimit;
  return bits < 2 * kReadingLimit;
}

constexpr size_t packed_bytes(size_t count, size_t width) { return ((count - 1) * width + 7) / 8; }

class ByteWriter {
 public:
  void u32(std::uint32_t value);
  void f64(double value);
  void varint(std::uint64_t value);
  void signed_varint(std::int64_t value);
  void text(std::string_view value);

  // At least one value: the first, then the differences, bit-packed.
  void packed(std::span<const std::int64_t> values);

  std::string bytes;
};

// Every read is checked, and throws MalformedRecord.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::uint32_t u32();
  double f64();
  std::string_view text();

  // A long tape has some hundred million of these, most of one byte.
  [[gnu::always_inline]] std::uint64_t varint(std::uint64_t highest = UINT64_MAX) {
    const auto first = static_cast<unsigned char>(rest_.empty() ? 0x80 : rest_[0]);
    if (first >= 0x80 || first > highest) return long_varint(highest);
    rest_.remove_prefix(1);
    return first;
  }

  std::int64_t signed_varint() {
    const std::uint64_t zigzag = varint();
    return static_cast<std::int64_t>((zigzag >> 1) ^ (0 - (zigzag & 1)));
  }

  // At least one value.
  void packed(std::span<std::int64_t> values) {
    values[0] = signed_varint();
    if (values.size() > 1) unpack_rest(values);
  }

  void skip_packed(size_t count) {
    varint();
    if (count == 1) return;
    varint();
    take(packed_bytes(count, varint(64)));
  }

  void skip_varints(size_t count);

  bool skip_if_next(std::string_view bytes) {
    return rest_.starts_with(bytes) && !take(bytes.size()).empty();
  }

  // A number of items that each take at least one of the remaining bytes.
  size_t item_count() { return varint(rest_.size()); }
  std::int64_t time() { return static_cast<std::int64_t>(varint(kLongestTime)); }

 private:
  std::uint64_t long_varint(std::uint64_t highest);
  void unpack_rest(std::span<std::int64_t> values);
  std::string_view take(size_t count) {
    if (count > rest_.size()) throw MalformedRecord();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }
  std::uint64_t little_endian(size_t count);

  std::string_view rest_;
};

// The CRC-32 of zlib and PNG.
std::uint32_t crc32(std::string_view bytes);

}  // namespace gputape::tape
