#include "os/system/random.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/random.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <random>

#include "base/error.hpp"
#include "os/system/clock.hpp"

namespace gputape::os {

std::string random_hex(size_t digits) {
  // std::random_device would tie the executable to glibc 2.36.
  std::uint64_t entropy = 0;
  [[maybe_unused]] const ssize_t got = ::getrandom(&entropy, sizeof entropy, GRND_NONBLOCK);
  const auto now = static_cast<std::uint64_t>(steady_now().time_since_epoch().count());
  std::mt19937_64 source(entropy ^ now ^ (static_cast<std::uint64_t>(::getpid()) << 40));
  std::string text;
  while (text.size() < digits) text += "0123456789abcdef"[source() % 16];
  return text;
}

std::string secret_hex() {
  std::array<unsigned char, 16> secret{};
  if (::getrandom(secret.data(), secret.size(), 0) != std::ssize(secret))
    throw Error("cannot make a token: " + errno_text(errno));
  std::string digits;
  for (const auto byte : secret) digits += fmt::format("{:02x}", byte);
  return digits;
}

}  // namespace gputape::os
