#include "link/message.hpp"

namespace gputape::link {

Message& Message::with(std::string_view key, std::string_view text) {
  packet_.push_back(std::string(key).append("=").append(text));
  return *this;
}

std::vector<std::string> Message::texts(std::string_view key) const {
  std::vector<std::string> found;
  for (const std::string& field : packet_) {
    if (field.starts_with(key) && field[key.size()] == '=')
      found.push_back(field.substr(key.size() + 1));
  }
  return found;
}

std::optional<std::string> Message::text(std::string_view key) const {
  std::vector<std::string> all = texts(key);
  return all.empty() ? std::nullopt : std::optional(std::move(all.front()));
}

}  // namespace gputape::link
