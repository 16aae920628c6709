#pragma once

// The kernel's files about devices.

#include <optional>
#include <string>
#include <vector>

namespace gputape::sources {

inline constexpr const char* kSysfsRootVariable = "GPUTAPE_SYSFS_ROOT";
inline constexpr const char* kKernelSysfs = "/sys";

std::string sysfs_root();

// Without the space around it. Empty if it cannot be read.
std::string read_attribute(const std::string& path);

// With or without "0x".
std::optional<std::uint64_t> read_hex_attribute(const std::string& path);

// Nothing if the folder cannot be listed.
std::optional<std::vector<std::string>> names_in(const std::string& folder);

// Whether the bus has a GPU of that maker, with or without a driver.
bool has_pci_gpu(std::uint64_t vendor_id);

}  // namespace gputape::sources
