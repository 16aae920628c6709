#pragma once

#include <vector>

#include "os/system/clock.hpp"
#include "sources/backend.hpp"
#include "sources/call_meter.hpp"
#include "sources/nvidia/abi.hpp"

namespace gputape::sources::nvml {

// A symbol of the library, and the time spent in it.
class Symbol : public CallMeter {
 public:
  // Takes the first of `names` that the library exports, and enters itself in `all`.
  Symbol(void* library, std::vector<const Symbol*>& all, std::initializer_list<const char*> names);

  explicit operator bool() const { return address_ != nullptr; }
  const char* name() const { return name_; }

 protected:
  void* address_ = nullptr;

 private:
  const char* name_;
};

template <class... Arguments>
class Function : public Symbol {
 public:
  using Symbol::Symbol;

  Status operator()(Arguments... arguments) {
    if (address_ == nullptr) return Status::function_not_found;
    const SteadyTime started = os::steady_now();
    const Status status = reinterpret_cast<Status (*)(Arguments...)>(address_)(arguments...);
    charge(started);
    return status;
  }
};

// NVML, loaded for good: any call may still be stuck in it when the process ends, so it is never
// shut down or closed. Only the recorder process may make one.
class Library {
  void* dl_;
  std::vector<const Symbol*> all_;

 public:
  // Throws Error, saying why there are no GPU figures.
  Library();
  void initialize();

  const Driver& driver() const { return driver_; }
  std::map<std::string, CallCost> costs() const;
  bool exports(const char* name) const;

  template <class... Arguments>
  using OfDevice = Function<Handle, Arguments...>;
  using ProcessLister = OfDevice<unsigned*, void*>;

  // clang-format off
  Function<> init{dl_, all_, {"nvmlInit_v2"}};
  Function<char*, unsigned> driver_version{dl_, all_, {"nvmlSystemGetDriverVersion"}};
  Function<unsigned, char*, unsigned> process_name{dl_, all_, {"nvmlSystemGetProcessName"}};
  Function<unsigned*> device_count{dl_, all_, {"nvmlDeviceGetCount_v2"}};
  Function<unsigned, Handle*> handle_by_index{dl_, all_, {"nvmlDeviceGetHandleByIndex_v2"}};
  OfDevice<char*, unsigned> uuid{dl_, all_, {"nvmlDeviceGetUUID"}};
  OfDevice<char*, unsigned> name{dl_, all_, {"nvmlDeviceGetName"}};
  OfDevice<PciInfo*> pci_info{dl_, all_, {"nvmlDeviceGetPciInfo_v3"}};
  OfDevice<unsigned*, unsigned*> mig_mode{dl_, all_, {"nvmlDeviceGetMigMode"}};
  OfDevice<unsigned*> mig_slots{dl_, all_, {"nvmlDeviceGetMaxMigDeviceCount"}};
  OfDevice<unsigned, Handle*> mig_handle{dl_, all_, {"nvmlDeviceGetMigDeviceHandleByIndex"}};
  OfDevice<unsigned*> gpu_instance_id{dl_, all_, {"nvmlDeviceGetGpuInstanceId"}};
  OfDevice<unsigned*> compute_instance_id{dl_, all_, {"nvmlDeviceGetComputeInstanceId"}};

  OfDevice<Utilization*> utilization{dl_, all_, {"nvmlDeviceGetUtilizationRates"}};
  OfDevice<MemoryV2*> memory_v2{dl_, all_, {"nvmlDeviceGetMemoryInfo_v2"}};
  OfDevice<MemoryV1*> memory_v1{dl_, all_, {"nvmlDeviceGetMemoryInfo"}};
  OfDevice<int, FieldValue*> field_values{dl_, all_, {"nvmlDeviceGetFieldValues"}};
  OfDevice<unsigned*> power_usage{dl_, all_, {"nvmlDeviceGetPowerUsage"}};
  OfDevice<std::uint64_t*> total_energy{dl_, all_, {"nvmlDeviceGetTotalEnergyConsumption"}};
  OfDevice<unsigned*> power_limit{dl_, all_, {"nvmlDeviceGetEnforcedPowerLimit"}};
  OfDevice<unsigned*> default_power_limit{dl_, all_, {"nvmlDeviceGetPowerManagementDefaultLimit"}};
  OfDevice<Temperature*> temperature_v{dl_, all_, {"nvmlDeviceGetTemperatureV"}};
  OfDevice<int, unsigned*> temperature{dl_, all_, {"nvmlDeviceGetTemperature"}};
  OfDevice<unsigned*> fan_speed{dl_, all_, {"nvmlDeviceGetFanSpeed"}};
  OfDevice<int, unsigned*> clock{dl_, all_, {"nvmlDeviceGetClockInfo"}};
  OfDevice<int, unsigned*> highest_clock{dl_, all_, {"nvmlDeviceGetMaxClockInfo"}};
  OfDevice<std::uint64_t*> clock_reasons{dl_, all_, {"nvmlDeviceGetCurrentClocksEventReasons",
                                                     "nvmlDeviceGetCurrentClocksThrottleReasons"}};
  OfDevice<unsigned, int*> nvlink_state{dl_, all_, {"nvmlDeviceGetNvLinkState"}};

  // In the order they are tried: _v2 comes first, as _v3 changed its layout in early R535.
  ProcessLister compute_processes[3]{{dl_, all_, {"nvmlDeviceGetComputeRunningProcesses_v2"}},
                                     {dl_, all_, {"nvmlDeviceGetComputeRunningProcesses_v3"}},
                                     {dl_, all_, {"nvmlDeviceGetComputeRunningProcesses"}}};
  ProcessLister graphics_processes[3]{{dl_, all_, {"nvmlDeviceGetGraphicsRunningProcesses_v2"}},
                                      {dl_, all_, {"nvmlDeviceGetGraphicsRunningProcesses_v3"}},
                                      {dl_, all_, {"nvmlDeviceGetGraphicsRunningProcesses"}}};
  ProcessLister mps_processes[3]{{dl_, all_, {"nvmlDeviceGetMPSComputeRunningProcesses_v2"}},
                                 {dl_, all_, {"nvmlDeviceGetMPSComputeRunningProcesses_v3"}},
                                 {dl_, all_, {"nvmlDeviceGetMPSComputeRunningProcesses"}}};
  OfDevice<ProcessUtilization*, unsigned*, std::uint64_t> process_utilization{
      dl_, all_, {"nvmlDeviceGetProcessUtilization"}};
  OfDevice<ProcessesUtilizationRequest*> processes_utilization{
      dl_, all_, {"nvmlDeviceGetProcessesUtilizationInfo"}};

  OfDevice<std::uint64_t*> supported_events{dl_, all_, {"nvmlDeviceGetSupportedEventTypes"}};
  OfDevice<std::uint64_t, EventSet> register_events{dl_, all_, {"nvmlDeviceRegisterEvents"}};
  Function<EventSet*> create_event_set{dl_, all_, {"nvmlEventSetCreate"}};
  Function<EventSet, EventData*, unsigned> wait_for_event{dl_, all_, {"nvmlEventSetWait_v2",
                                                                      "nvmlEventSetWait"}};

  OfDevice<GpmSupport*> gpm_support{dl_, all_, {"nvmlGpmQueryDeviceSupport"}};
  Function<GpmSample*> gpm_allocate{dl_, all_, {"nvmlGpmSampleAlloc"}};
  OfDevice<GpmSample> gpm_sample{dl_, all_, {"nvmlGpmSampleGet"}};
  OfDevice<unsigned, GpmSample> gpm_mig_sample{dl_, all_, {"nvmlGpmMigSampleGet"}};
  Function<GpmRequest*> gpm_metrics{dl_, all_, {"nvmlGpmMetricsGet"}};
  // clang-format on

 private:
  Driver driver_;
};

// A few words on why a reading is missing.
std::string reason_for(Status status);

// This way of asking will not work here, though another might.
bool is_unsupported(Status status);

Result result_of(Status status);

// Calls `ask(buffer, size)` for text, which the driver may leave unterminated. Empty on failure.
template <class Ask>
std::string ask_text(Ask ask) {
  std::array<char, kTextBytes + 1> text{};
  return ask(text.data(), kTextBytes) == Status::success ? text.data() : "";
}

}  // namespace gputape::sources::nvml
