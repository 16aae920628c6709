// The calls that concern no single GPU.
#include <cstdio>

#include "sim/nvml/driver.hpp"

namespace gputape::sim {
namespace {

std::optional<std::string> process_name(const Scenario& scenario, unsigned listed_pid) {
  const unsigned pid = listed_pid - (scenario.pids == PidView::kHost ? scenario.pid_offset : 0);
  for (const Gpu& gpu : scenario.gpus) {
    for (const Neighbour& neighbour : gpu.neighbours) {
      if (neighbour.pid == pid) return neighbour.name;
    }
  }
  std::FILE* file = std::fopen(("/proc/" + std::to_string(listed_pid) + "/cmdline").c_str(), "re");
  if (file == nullptr) return std::nullopt;
  std::array<char, 1024> arguments{};
  const std::size_t size = std::fread(arguments.data(), 1, arguments.size() - 1, file);
  std::fclose(file);
  if (size == 0) return std::nullopt;
  return arguments.data();
}

}  // namespace

GPUTAPE_SIM_EXPORT int gputapeSimulated() { return 1; }

GPUTAPE_SIM_EXPORT Status nvmlInit_v2() { return initialise(); }

GPUTAPE_SIM_EXPORT Status nvmlInitWithFlags(unsigned /*flags*/) { return initialise(); }

GPUTAPE_SIM_EXPORT Status nvmlShutdown() { return shut_down(); }

GPUTAPE_SIM_EXPORT const char* nvmlErrorString(int status) {
  constexpr std::pair<int, const char*> kMessages[] = {
      {0, "Success"},
      {1, "Uninitialized"},
      {2, "Invalid Argument"},
      {3, "Not Supported"},
      {4, "Insufficient Permissions"},
      {6, "Not Found"},
      {7, "Insufficient Size"},
      {9, "Driver Not Loaded"},
      {10, "Timeout"},
      {12, "NVML Shared Library Not Found"},
      {13, "Function Not Found"},
      {15, "GPU is lost"},
      {16, "GPU requires reset"},
      {17, "GPU access blocked by the operating system"},
      {18, "Driver/library version mismatch"},
      {25, "Argument version mismatch"},
      {26, "Requested functionality has been deprecated"},
      {27, "System is not in ready state"},
      {28, "GPU not found"},
  };
  for (const auto& [code, message] : kMessages) {
    if (code == status) return message;
  }
  return "Unknown Error";
}

GPUTAPE_SIM_EXPORT Status nvmlSystemGetDriverVersion(char* version, unsigned size) {
  return call_system(__func__, [=](Machine& machine) {
    const std::string& scripted = machine.scenario.driver_version;
    return copy_text(scripted.empty() ? driver_series().version : scripted.c_str(), version, size);
  });
}

GPUTAPE_SIM_EXPORT Status nvmlSystemGetCudaDriverVersion_v2(int* version) {
  return call_system(__func__, [=](Machine&) {
    if (version == nullptr) return kInvalidArgument;
    *version = driver_series().cuda_version;
    return kSuccess;
  });
}

GPUTAPE_SIM_EXPORT Status nvmlSystemGetCudaDriverVersion(int* version) {
  return nvmlSystemGetCudaDriverVersion_v2(version);
}

GPUTAPE_SIM_EXPORT Status nvmlSystemGetProcessName(unsigned pid, char* name, unsigned size) {
  return call_system(__func__, [=](Machine& machine) {
    if (size == 0) return kInvalidArgument;
    const std::optional<std::string> found = process_name(machine.scenario, pid);
    return found ? copy_text(found->substr(0, size - 1), name, size) : kNotFound;
  });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetCount_v2(unsigned* count) {
  return call_system(__func__, [=](Machine& machine) {
    if (count == nullptr) return kInvalidArgument;
    *count = static_cast<unsigned>(machine.scenario.nvidia_count());
    return kSuccess;
  });
}

}  // namespace gputape::sim
