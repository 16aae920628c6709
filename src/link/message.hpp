#pragma once

#include "base/text.hpp"
#include "os/ipc/channel.hpp"

namespace gputape::link {

// A verb with values by their keys. Keys that a reader does not know are passed over, so either
// end can gain some without the other.
class Message {
 public:
  explicit Message(std::string_view verb) : packet_{std::string(verb)} {}
  explicit Message(os::Packet packet) : packet_(std::move(packet)) {}

  // A key may be repeated.
  Message& with(std::string_view key, std::string_view text);
  Message& with(std::string_view key, std::int64_t number) {
    return with(key, std::to_string(number));
  }

  template <class Value>
  Message& with(std::string_view key, const std::optional<Value>& value) {
    return value ? with(key, *value) : *this;
  }

  std::string_view verb() const { return packet_.empty() ? "" : std::string_view(packet_.front()); }
  std::vector<std::string> texts(std::string_view key) const;
  std::optional<std::string> text(std::string_view key) const;

  template <class Number>
  std::optional<Number> number(std::string_view key) const {
    return parse_number<Number>(text(key).value_or(""));
  }

  // For Channel::send().
  operator const os::Packet&() const { return packet_; }

 private:
  os::Packet packet_;
};

}  // namespace gputape::link
