#pragma once

// The primitive encodings of docs/tape-format.md.

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace gputape {

// A payload that passed its checksum but breaks the format.
class MalformedRecord : public std::runtime_error {
 public:
  MalformedRecord() : std::runtime_error("malformed record") {}
};

// No time, interval or length of time on a tape exceeds this, so sums of them cannot overflow.
inline constexpr std::int64_t kLongestTime = std::int64_t{1} << 46;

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
  std::uint64_t varint(std::uint64_t highest = UINT64_MAX);
  std::int64_t signed_varint();
  std::string_view text();
  void packed(size_t count, std::vector<std::int64_t>& values);

  // A number of items that each take at least one of the remaining bytes.
  size_t item_count() { return varint(rest_.size()); }
  std::int64_t time() { return static_cast<std::int64_t>(varint(kLongestTime)); }

 private:
  std::string_view take(size_t count);
  std::uint64_t little_endian(size_t count);

  std::string_view rest_;
};

// The CRC-32 of zlib and PNG.
std::uint32_t crc32(std::string_view bytes);

}  // namespace gputape
