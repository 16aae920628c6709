#include "sources/sysfs.hpp"

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "os/files/fd.hpp"
#include "os/system/environment.hpp"

namespace gputape::sources {

std::string sysfs_root() {
  const std::string named = os::environment_value(kSysfsRootVariable).value_or("");
  return named.empty() ? kKernelSysfs : named;
}

std::string read_attribute(const std::string& path) {
  return std::string(trim(os::read_file(path).value_or("")));
}

std::optional<std::uint64_t> read_hex_attribute(const std::string& path) {
  const std::string text = read_attribute(path);
  return parse_number<std::uint64_t>(text.substr(text.starts_with("0x") ? 2 : 0), 16);
}

std::optional<std::vector<std::string>> names_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code failure;
  for (std::filesystem::directory_iterator entry(folder, failure), end; !failure && entry != end;
       entry.increment(failure))
    names.push_back(entry->path().filename());
  return failure ? std::nullopt : std::optional(std::move(names));
}

bool has_pci_gpu(std::uint64_t vendor_id) {
  constexpr std::uint64_t kDisplayClass = 3;
  const std::string bus = sysfs_root() + "/bus/pci/devices/";
  const auto addresses = names_in(bus).value_or(std::vector<std::string>());
  return std::any_of(addresses.begin(), addresses.end(), [&](const std::string& address) {
    return read_hex_attribute(bus + address + "/vendor") == vendor_id &&
           read_hex_attribute(bus + address + "/class").value_or(0) >> 16 == kDisplayClass;
  });
}

}  // namespace gputape::sources
