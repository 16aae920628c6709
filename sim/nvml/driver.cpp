#include "sim/nvml/driver.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <exception>

namespace gputape::sim {
namespace {

constexpr int kHandlesPerGpu = kMaxMigInstances + 1;

constexpr auto kHandles = [] {
  std::array<Device, std::size_t{kMaxGpus} * kHandlesPerGpu> handles{};
  int position = 0;
  for (Device& handle : handles) {
    handle = {position / kHandlesPerGpu, position % kHandlesPerGpu + kWholeGpu};
    ++position;
  }
  return handles;
}();

constexpr const char* kStubBanner =
    "\n!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!\n"
    "WARNING:\n\n"
    "This libnvidia-ml.so is a stub for linking. It cannot reach a driver.\n"
    "!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!\n";

std::atomic<int> open_sessions = 0;

// Never destroyed, as a thread may be hanging in a call while the process exits.
Machine& the_machine() {
  static auto* const machine = new Machine;
  return *machine;
}

Status play_init(InitOutcome outcome) {
  switch (outcome) {
    case InitOutcome::kOk:
      return kSuccess;
    case InitOutcome::kNoDriver:
      return kDriverNotLoaded;
    case InitOutcome::kStub:
      std::fputs(kStubBanner, stdout);
      std::fflush(stdout);
      return kDriverNotLoaded;
    case InitOutcome::kVersionMismatch:
      return kLibraryVersionMismatch;
    case InitOutcome::kHang:
      sleep_seconds(kNever);
      break;
    case InitOutcome::kCrash:
      prctl(PR_SET_DUMPABLE, 0);  // a scripted crash needs no core file
      std::abort();
  }
  return kUnknownError;
}

bool is_valid(const Device* device, const Scenario& scenario) {
  const std::uintptr_t offset =
      reinterpret_cast<std::uintptr_t>(device) - reinterpret_cast<std::uintptr_t>(kHandles.data());
  if (offset >= scenario.nvidia_count() * kHandlesPerGpu * sizeof(Device)) return false;
  if (offset % sizeof(Device) != 0) return false;
  const Gpu& gpu = scenario.gpus[static_cast<std::size_t>(device->gpu)];
  return device->instance < static_cast<int>(gpu.mig.size());
}

// Waits outside the machine's lock, so that a hung caller holds up no other.
Status play_faults(Machine& machine, int gpu, std::string_view function) {
  if (const double latency_s = machine.scenario.latency_s(function); latency_s > 0) {
    sleep_seconds(latency_s);
  }
  for (const Fault& fault : machine.scenario.faults) {
    constexpr double kLookAtFileEveryS = 0.02;
    while (fault.kind == FaultKind::kHang && fault.strikes(gpu, function, machine.state.now_s())) {
      sleep_seconds(fault.while_file.empty() ? fault.until_s - machine.state.now_s()
                                             : kLookAtFileEveryS);
    }
  }
  for (const Fault& fault : machine.scenario.faults) {
    if (!fault.strikes(gpu, function, machine.state.now_s())) continue;
    if (fault.kind == FaultKind::kLost && gpu != kAnyGpu) return kGpuIsLost;
    if (fault.kind == FaultKind::kVanish) return kNotSupported;
    if (fault.kind == FaultKind::kEmpty) return kUnknownError;
    if (fault.kind == FaultKind::kError) return static_cast<Status>(fault.argument);
  }
  return kSuccess;
}

}  // namespace

Status initialise() {
  try {
    Machine& machine = the_machine();
    ++machine.state->calls;
    sleep_seconds(machine.scenario.init_delay_s);
    const Scenario& scenario = machine.scenario;
    const bool has_only_amd = !scenario.gpus.empty() && scenario.nvidia_count() == 0;
    const Status status = play_init(has_only_amd ? InitOutcome::kNoDriver : scenario.init);
    if (status == kSuccess) ++open_sessions;
    return status;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gputape-sim: %s\n", error.what());
    return kUnknownError;
  }
}

Status shut_down() {
  int sessions = open_sessions;
  const Status status =
      sessions > 0 ? play_faults(the_machine(), kAnyGpu, "nvmlShutdown") : kSuccess;
  if (status != kSuccess) return status;
  while (sessions > 0 && !open_sessions.compare_exchange_weak(sessions, sessions - 1)) {
  }
  return kSuccess;
}

const Device* handle_of(int gpu, int instance) {
  return kHandles.data() + (gpu * kHandlesPerGpu + instance - kWholeGpu);
}

std::optional<std::uint64_t> DeviceCall::forced(Metric metric) const {
  for (const Fault& fault : machine().scenario.faults) {
    if (fault.metric == metric && suffers(fault, FaultKind::kValue)) return fault.argument;
    if (suffers(fault, FaultKind::kGarbage) && !card().is_amd()) return 0xDEAD'BEEF'DEAD'BEEF;
  }
  return std::nullopt;
}

std::uint64_t DeviceCall::reported(Metric metric, double true_value) const {
  return forced(metric).value_or(std::llround(std::max(true_value, 0.0)));
}

Status call_system(std::string_view function, const std::function<Status(Machine&)>& body) {
  if (open_sessions == 0) return kUninitialized;
  Machine& machine = the_machine();
  ++machine.state->calls;
  const Status status = play_faults(machine, kAnyGpu, function);
  return status == kSuccess ? body(machine) : status;
}

Status call_device(std::string_view function, const Device* device,
                   const std::function<Status(DeviceCall&)>& body, std::string_view includes) {
  if (open_sessions == 0) return kUninitialized;
  Machine& machine = the_machine();
  ++machine.state->calls;
  if (!is_valid(device, machine.scenario)) return kInvalidArgument;
  GpuState& gpu = machine.state->gpus[static_cast<std::size_t>(device->gpu)];
  ++gpu.calls;
  const double start_s = machine.state.now_s();
  if (!includes.empty()) {
    const double more_s =
        machine.scenario.latency_s(includes) - machine.scenario.latency_s(function);
    if (more_s > 0) sleep_seconds(more_s);
  }
  Status status = play_faults(machine, device->gpu, function);
  if (status == kSuccess) {
    DeviceCall call(machine, *device, function);
    status = body(call);
  }
  gpu.driver_ns += static_cast<std::uint64_t>((machine.state.now_s() - start_s) * 1e9);
  return status;
}

Status call_lookup(std::string_view function, const Device** out, Status if_absent,
                   const std::function<const Device*(const Scenario&)>& find) {
  if (open_sessions == 0) return kUninitialized;
  const Device* device = find(the_machine().scenario);
  if (device == nullptr) return call_system(function, [=](Machine&) { return if_absent; });
  return call_device(function, device, [=](DeviceCall&) {
    if (out == nullptr) return kInvalidArgument;
    *out = device;
    return kSuccess;
  });
}

Status copy_text(std::string_view text, char* buffer, unsigned size) {
  if (buffer == nullptr) return kInvalidArgument;
  if (text.size() >= size) return kInsufficientSize;
  buffer[text.copy(buffer, text.size())] = '\0';
  return kSuccess;
}

}  // namespace gputape::sim
