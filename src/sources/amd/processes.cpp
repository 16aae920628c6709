#include "sources/amd/processes.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "os/files/files.hpp"
#include "sources/sysfs.hpp"

namespace gputape::sources::amd {

Listing list_processes(const std::string& folder, const std::string& gpu_id) {
  // ROCm takes a few pages on every GPU that a process can see.
  constexpr std::uint64_t kLeastBytes = 1 << 20;
  const auto names = gpu_id.empty() ? std::nullopt : names_in(folder);
  if (!names) return {{Outcome::unsupported, "the kernel has none for this GPU"}, {}};
  Listing listing;
  for (const std::string& name : *names) {
    const auto pid = parse_number<std::uint32_t>(name);
    const os::Fd file =
        pid ? os::open_to_read(fmt::format("{}/{}/vram_{}", folder, name, gpu_id)) : os::Fd();
    std::array<char, 32> text{};
    const std::ptrdiff_t size = file ? os::read_from_start(file.get(), text) : -1;
    // It has ended, or cannot see this GPU.
    if (size < 0) continue;
    const auto bytes = parse_number<std::uint64_t>(trim({text.data(), static_cast<size_t>(size)}));
    if (!bytes) return {{Outcome::passing, "the memory of a process is not a number"}, {}};
    if (*bytes >= kLeastBytes) listing.processes.push_back({*pid, to_mib(*bytes)});
  }
  std::sort(listing.processes.begin(), listing.processes.end(),
            [](const ListedProcess& a, const ListedProcess& b) { return a.pid < b.pid; });
  return listing;
}

std::int64_t listed_mib(const Listing& listing) {
  std::int64_t sum_mib = 0;
  for (const ListedProcess& process : listing.processes) sum_mib += process.memory_mib.value_or(0);
  return sum_mib;
}

}  // namespace gputape::sources::amd
