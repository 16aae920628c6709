// An NVML of 8 GPUs whose calls take some nanoseconds, so that a monitor's own cost is all that is
// measured. Its readings change as a healthy training's do. GPU n lists the nth PID in the file
// that NULL_NVML_PIDS names.

#include <array>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "sources/nvidia/abi.hpp"

using namespace gputape::sources::nvml;

namespace {

constexpr std::uint64_t kMib = 1 << 20;

struct Gpu {
  std::uint64_t ticks = 0;  // counted by the calls for utilization, which come ten times a second
  std::uint64_t millijoules = 0;
  unsigned pid = 0;

  std::uint64_t used_bytes() const { return (9000 + 500 * (ticks / 10 % 2)) * kMib; }
  unsigned milliwatts() const { return 600'000 + noise(30'000); }
  unsigned noise(unsigned range) const { return (ticks * 0x9E37'79B9 >> 8) % range; }
};

std::array<Gpu, 8> gpus;

void read_pids() {
  const char* path = std::getenv("NULL_NVML_PIDS");
  std::ifstream file(path == nullptr ? "" : path);
  for (Gpu& gpu : gpus) file >> gpu.pid;
}

template <class Out, class Value>
Status give(Out* out, Value value) {
  *out = static_cast<Out>(value);
  return Status::success;
}

Status give_text(char* text, unsigned size, const char* prefix, const Gpu* gpu) {
  std::snprintf(text, size, "%s%td", prefix, gpu - gpus.data());
  return Status::success;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

void gputapeSimulated() {}
Status nvmlInit_v2() { return Status::success; }
Status nvmlDeviceGetCount_v2(unsigned* count) { return give(count, gpus.size()); }
Status nvmlDeviceGetHandleByIndex_v2(unsigned index, Gpu** gpu) { return give(gpu, &gpus[index]); }

Status nvmlSystemGetDriverVersion(char* text, unsigned size) {
  return give_text(text, size, "580.", gpus.data());
}

Status nvmlDeviceGetUUID(Gpu* gpu, char* text, unsigned size) {
  return give_text(text, size, "GPU-00000000-0000-0000-0000-00000000000", gpu);
}

Status nvmlDeviceGetUtilizationRates(Gpu* gpu, Utilization* out) {
  ++gpu->ticks;
  gpu->millijoules += gpu->milliwatts() / 10;
  return give(out, Utilization{95 + gpu->noise(6), 45 + gpu->noise(6)});
}

Status nvmlDeviceGetMemoryInfo(Gpu* gpu, MemoryV1* out) {
  constexpr std::uint64_t kTotal = 81'559 * kMib;
  return give(out, MemoryV1{kTotal, kTotal - gpu->used_bytes(), gpu->used_bytes()});
}

Status nvmlDeviceGetPowerUsage(Gpu* gpu, unsigned* out) { return give(out, gpu->milliwatts()); }

Status nvmlDeviceGetTotalEnergyConsumption(Gpu* gpu, std::uint64_t* out) {
  return give(out, gpu->millijoules);
}

Status nvmlDeviceGetFieldValues(Gpu* gpu, int count, FieldValue* fields) {
  for (FieldValue* field = fields; field != fields + count; ++field) {
    field->type = ValueType::u64;
    field->status = Status::success;
    field->bits = field->field == kFieldEnergy         ? gpu->millijoules
                  : field->field == kFieldInstantPower ? gpu->milliwatts()
                                                       : 60 + gpu->noise(3);
  }
  return Status::success;
}

Status nvmlDeviceGetTemperature(Gpu* gpu, int /*sensor*/, unsigned* out) {
  return give(out, 55 + gpu->noise(3));
}

Status nvmlDeviceGetEnforcedPowerLimit(Gpu* /*gpu*/, unsigned* out) { return give(out, 700'000); }
Status nvmlDeviceGetClockInfo(Gpu* /*gpu*/, int /*clock*/, unsigned* out) {
  return give(out, 1980);
}

Status nvmlDeviceGetMaxClockInfo(Gpu* /*gpu*/, int /*clock*/, unsigned* out) {
  return give(out, 1980);
}

Status nvmlDeviceGetCurrentClocksEventReasons(Gpu* /*gpu*/, std::uint64_t* out) {
  return give(out, 0);
}

Status nvmlDeviceGetComputeRunningProcesses_v3(Gpu* gpu, unsigned* count, ProcessInfo* out) {
  if (gpu->pid == 0) read_pids();
  *out = {gpu->pid, gpu->used_bytes()};
  return give(count, gpu->pid == 0 ? 0 : 1);
}

Status nvmlDeviceGetProcessUtilization(Gpu* gpu, ProcessUtilization* out, unsigned* count,
                                       std::uint64_t since_us) {
  *out = {gpu->pid, since_us, 50 + gpu->noise(9), 0, 0, 0};
  return give(count, 1);
}

Status nvmlGpmQueryDeviceSupport(Gpu* /*gpu*/, GpmSupport* out) { return give(&out->supported, 1); }
Status nvmlGpmSampleAlloc(Gpu** sample) { return give(sample, gpus.data()); }
Status nvmlGpmSampleGet(Gpu* /*gpu*/, Gpu* /*sample*/) { return Status::success; }

Status nvmlDeviceGetNvLinkState(Gpu* /*gpu*/, unsigned /*link*/, int* active) {
  return give(active, 1);
}

Status nvmlGpmMetricsGet(GpmRequest* request) {
  for (unsigned i = 0; i < request->count; ++i) {
    request->metrics[i].status = Status::success;
    request->metrics[i].value = 40 + gpus[0].noise(100) / 10.0;
  }
  return Status::success;
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
