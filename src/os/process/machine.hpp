#pragma once

// This machine's users and load.

#include <cstdint>
#include <optional>
#include <string>

namespace gputape::os {

std::uint32_t own_user();

// Empty if it has none. It can wait for a directory server.
std::string user_name(std::uint32_t user);

// Of all cores since the machine started.
struct CpuTicks {
  double busy = 0;
  double all = 0;
};

struct MachineMemory {
  double used_mib = 0;  // without what can be reclaimed
  double total_mib = 0;
};

std::optional<CpuTicks> read_cpu_ticks();
std::optional<MachineMemory> read_machine_memory();

}  // namespace gputape::os
