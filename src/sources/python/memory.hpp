#pragma once

// Another process's memory. It changes while it is read, so no byte of it is trusted.

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace gputape::sources::python {

using Address = std::uint64_t;

inline constexpr Address kSmallestPage = 4096;

class Memory {
 public:
  virtual ~Memory() = default;

  // Gives how much it read, which is less than was asked where the mapped memory ends.
  virtual size_t read_some(Address address, std::span<char> into) = 0;

  bool read(Address address, std::span<char> into) {
    return into.empty() || read_some(address, into) == into.size();
  }

  std::optional<std::string> bytes(Address address, size_t size) {
    std::string all(size, '\0');
    if (!read(address, all)) return std::nullopt;
    return all;
  }

  template <class Value>
  std::optional<Value> value(Address address) {
    Value one{};
    if (!read(address, {reinterpret_cast<char*>(&one), sizeof one})) return std::nullopt;
    return one;
  }
};

// A member of a struct that was read. Zero if it lies outside.
template <class Value = Address>
Value member(std::string_view object, size_t offset) {
  Value value{};
  if (offset <= object.size() && sizeof value <= object.size() - offset)
    std::memcpy(&value, object.data() + offset, sizeof value);
  return value;
}

// Through a descriptor of /proc/PID/mem, which it does not own.
class ProcessMemory : public Memory {
 public:
  explicit ProcessMemory(int fd) : fd_(fd) {}

  size_t read_some(Address address, std::span<char> into) override;

  // The process has ended or called exec.
  bool is_gone() const;

 private:
  int fd_;
};

}  // namespace gputape::sources::python
