#include "os/process/machine.hpp"

#include <pwd.h>
#include <unistd.h>

#include <array>

#include "base/text.hpp"
#include "os/files/files.hpp"

namespace gputape::os {
namespace {

// The first words of a file, which is long on a machine with many cores.
std::vector<std::string> first_words(const char* path) {
  std::array<char, 256> start{};
  const auto count = std::max<std::ptrdiff_t>(0, read_some(open_to_read(path).get(), start));
  std::vector<std::string> words;
  for (const auto line : split({start.data(), static_cast<size_t>(count)}, '\n')) {
    for (const std::string_view word : split(line, ' ')) {
      if (!word.empty()) words.emplace_back(word);
    }
  }
  return words;
}

}  // namespace

std::uint32_t own_user() { return ::getuid(); }

std::string user_name(std::uint32_t user) {
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> room(size_t{16} << 10);
  ::getpwuid_r(user, &entry, room.data(), room.size(), &found);
  return found != nullptr ? found->pw_name : "";
}

std::optional<CpuTicks> read_cpu_ticks() {
  constexpr size_t kIdle = 4;
  constexpr size_t kIoWait = 5;
  constexpr size_t kSteal = 8;
  const std::vector<std::string> words = first_words("/proc/stat");
  CpuTicks ticks;
  for (size_t i = 1; i <= kSteal && i < words.size(); ++i) {
    const double count = parse_number<double>(words[i]).value_or(0);
    ticks.all += count;
    ticks.busy += i == kIdle || i == kIoWait ? 0 : count;
  }
  return ticks.all > 0 ? std::optional(ticks) : std::nullopt;
}

std::optional<MachineMemory> read_machine_memory() {
  const std::vector<std::string> words = first_words("/proc/meminfo");
  std::optional<double> total_kib;
  std::optional<double> available_kib;
  for (size_t i = 1; i < words.size(); ++i) {
    if (words[i - 1] == "MemTotal:") total_kib = parse_number<double>(words[i]);
    if (words[i - 1] == "MemAvailable:") available_kib = parse_number<double>(words[i]);
  }
  if (!total_kib || !available_kib) return std::nullopt;
  return MachineMemory{(*total_kib - *available_kib) / 1024, *total_kib / 1024};
}

}  // namespace gputape::os
