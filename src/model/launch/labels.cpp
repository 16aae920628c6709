#include "model/launch/labels.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace gputape::inline model {

std::string RunLabels::fault() const {
  // They travel to the recorder in one message.
  constexpr size_t kLongestName = 256;
  constexpr size_t kMostTagBytes = 16'384;
  if (name.size() > kLongestName)
    return fmt::format("a run's name may have {} bytes, not {}", kLongestName, name.size());
  std::string all = name;
  for (const auto& [key, value] : tags) {
    if (key.empty() || contains(key, "="))
      return fmt::format(R"(a tag needs a key, without "=" in it, not "{}")", printable(key));
    all += fmt::format("{}={},", key, value);
  }
  if (all.find('\0') != std::string::npos) return "a name or a tag may not hold a NUL";
  if (all.size() - name.size() > kMostTagBytes)
    return fmt::format("a run's tags may have {} bytes in all; give fewer", kMostTagBytes);
  return "";
}

}  // namespace gputape::inline model
