// An early 535 driver, whose _v3 process lists write larger entries than any other.
#include "sim/nvml/processes.hpp"

namespace gputape::sim {

const DriverSeries& driver_series() {
  static constexpr DriverSeries kSeries{"535.54.03", 12020, true};
  return kSeries;
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetComputeRunningProcesses_v3(const Device* device,
                                                                  unsigned* count,
                                                                  ProcessDetail* entries) {
  return list_processes(__func__, device, ProcessKind::kCompute, count, entries);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetGraphicsRunningProcesses_v3(const Device* device,
                                                                   unsigned* count,
                                                                   ProcessDetail* entries) {
  return list_processes(__func__, device, ProcessKind::kGraphics, count, entries);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetMPSComputeRunningProcesses_v3(const Device* device,
                                                                     unsigned* count,
                                                                     ProcessDetail* entries) {
  return list_processes(__func__, device, ProcessKind::kMps, count, entries);
}

}  // namespace gputape::sim
