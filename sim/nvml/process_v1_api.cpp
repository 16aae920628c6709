// The unsuffixed process lists, which the 535 variant leaves out.
#include "sim/nvml/processes.hpp"

namespace gputape::sim {

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetComputeRunningProcesses(const Device* device,
                                                               unsigned* count,
                                                               ProcessInfoV1* entries) {
  return list_processes(__func__, device, ProcessKind::kCompute, count, entries);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetGraphicsRunningProcesses(const Device* device,
                                                                unsigned* count,
                                                                ProcessInfoV1* entries) {
  return list_processes(__func__, device, ProcessKind::kGraphics, count, entries);
}

}  // namespace gputape::sim
