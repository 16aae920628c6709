// A current driver.
#include "sim/nvml/processes.hpp"
#include "sim/nvml/sensors.hpp"

namespace gputape::sim {

const DriverSeries& driver_series() {
  static constexpr DriverSeries kSeries{"590.48.01", 13010, true};
  return kSeries;
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetMPSComputeRunningProcesses(const Device* device,
                                                                  unsigned* count,
                                                                  ProcessInfoV1* entries) {
  return list_processes(__func__, device, ProcessKind::kMps, count, entries);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetComputeRunningProcesses_v2(const Device* device,
                                                                  unsigned* count,
                                                                  ProcessInfoV2* entries) {
  return list_processes(__func__, device, ProcessKind::kCompute, count, entries);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetGraphicsRunningProcesses_v2(const Device* device,
                                                                   unsigned* count,
                                                                   ProcessInfoV2* entries) {
  return list_processes(__func__, device, ProcessKind::kGraphics, count, entries);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetMPSComputeRunningProcesses_v2(const Device* device,
                                                                     unsigned* count,
                                                                     ProcessInfoV2* entries) {
  return list_processes(__func__, device, ProcessKind::kMps, count, entries);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetComputeRunningProcesses_v3(const Device* device,
                                                                  unsigned* count,
                                                                  ProcessInfoV2* entries) {
  return list_processes(__func__, device, ProcessKind::kCompute, count, entries);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetGraphicsRunningProcesses_v3(const Device* device,
                                                                   unsigned* count,
                                                                   ProcessInfoV2* entries) {
  return list_processes(__func__, device, ProcessKind::kGraphics, count, entries);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetMPSComputeRunningProcesses_v3(const Device* device,
                                                                     unsigned* count,
                                                                     ProcessInfoV2* entries) {
  return list_processes(__func__, device, ProcessKind::kMps, count, entries);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetRunningProcessDetailList(const Device* device,
                                                                ProcessDetailList* list) {
  if (list == nullptr) return kInvalidArgument;
  if (list->version != version_word<ProcessDetailList>(1)) return kArgumentVersionMismatch;
  if (list->kind > static_cast<unsigned>(ProcessKind::kMps)) return kInvalidArgument;
  const auto kind = static_cast<ProcessKind>(list->kind);
  return list_processes(__func__, device, kind, &list->count, list->entries);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetProcessesUtilizationInfo(const Device* device,
                                                                ProcessSampleList* list) {
  return call_device(__func__, device, [=](DeviceCall& call) {
    if (list == nullptr) return kInvalidArgument;
    if (list->version != version_word<ProcessSampleList>(1)) return kArgumentVersionMismatch;
    return list_samples(call, process_samples(call, list->last_seen_us), list->count,
                        list->entries);
  });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetTemperatureV(const Device* device, TemperatureV1* query) {
  if (query == nullptr) return kInvalidArgument;
  if (query->version != version_word<TemperatureV1>(1)) return kArgumentVersionMismatch;
  return read_number(__func__, device, &query->celsius,
                     [=](DeviceCall& call) { return temperature_c(call, query->sensor); });
}

}  // namespace gputape::sim
