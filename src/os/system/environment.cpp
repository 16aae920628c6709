#include "os/system/environment.hpp"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <list>
#include <vector>

namespace gputape::os {

std::optional<std::string> environment_value(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) return std::nullopt;
  return value;
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

void set_environment_value(const char* name, const std::optional<std::string>& value) {
  // Unlike setenv(), this neither frees nor changes the list that getenv() may be reading in
  // another thread. It puts a new one in its place, and every list is kept for good.
  static auto* const kept = new std::list<std::pair<std::string, std::vector<char*>>>;
  auto& [entry, list] = kept->emplace_back();
  entry = std::string(name) + "=";
  for (char** old = environ; old != nullptr && *old != nullptr; ++old) {
    if (!std::string_view(*old).starts_with(entry)) list.push_back(*old);
  }
  if (value) list.push_back(entry.append(*value).data());
  list.push_back(nullptr);
  __atomic_store_n(&environ, list.data(), __ATOMIC_RELEASE);
}

}  // namespace gputape::os
