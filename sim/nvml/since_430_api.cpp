// Single calls that drivers gained between the 430 and 535 series.
#include "sim/nvml/events.hpp"
#include "sim/nvml/sensors.hpp"

namespace gputape::sim {

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetMemoryInfo_v2(const Device* device, MemoryV2* memory) {
  return call_device(__func__, device, [=](DeviceCall& call) {
    if (memory == nullptr) return kInvalidArgument;
    if (memory->version != version_word<MemoryV2>(2)) return kArgumentVersionMismatch;
    return read_memory(call, *memory);
  });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetCurrentClocksEventReasons(const Device* device,
                                                                 std::uint64_t* reasons) {
  return read_number(__func__, device, reasons, clock_event_reasons);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetArchitecture(const Device* device, unsigned* architecture) {
  return read_number(__func__, device, architecture, [](DeviceCall& call) {
    return static_cast<unsigned>(call.card().architecture);
  });
}

GPUTAPE_SIM_EXPORT Status nvmlEventSetWait_v2(EventSet* set, EventData* event,
                                              unsigned timeout_ms) {
  return wait_for_event(__func__, set, event, timeout_ms);
}

// Monitors look for this symbol to recognise the 535 series.
GPUTAPE_SIM_EXPORT Status nvmlDeviceGetConfComputeMemSizeInfo(const Device* device,
                                                              void* /*sizes*/) {
  return call_device(__func__, device, [](DeviceCall&) { return kNotSupported; });
}

}  // namespace gputape::sim
