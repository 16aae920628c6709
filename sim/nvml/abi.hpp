// NVML's binary interface on 64-bit Linux, as far as the simulator serves it.
#pragma once

#include <cstdint>

#define GPUTAPE_SIM_EXPORT extern "C" __attribute__((visibility("default")))

namespace gputape::sim {

enum Status : int {
  kSuccess = 0,
  kUninitialized = 1,
  kInvalidArgument = 2,
  kNotSupported = 3,
  kNoPermission = 4,
  kNotFound = 6,
  kInsufficientSize = 7,
  kDriverNotLoaded = 9,
  kTimeout = 10,
  kGpuIsLost = 15,
  kLibraryVersionMismatch = 18,
  kArgumentVersionMismatch = 25,
  kUnknownError = 999,
};

inline constexpr unsigned kNoInstanceId = 0xFFFFFFFF;
inline constexpr std::uint64_t kValueNotAvailable = ~std::uint64_t{0};

template <typename Struct>
constexpr unsigned version_word(unsigned version) {
  return static_cast<unsigned>(sizeof(Struct)) | version << 24;
}

// What a device handle points to.
struct Device {
  int gpu;
  int instance;
};

struct PciInfo {
  char bus_id_legacy[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char bus_id[32];
};

struct Utilization {
  unsigned gpu, memory;
};

struct Memory {
  std::uint64_t total, free, used;
};

struct MemoryV2 {
  unsigned version;
  std::uint64_t total, reserved, free, used;
};

struct TemperatureV1 {
  unsigned version, sensor;
  int celsius;
};

enum ValueType : int { kUnsigned32 = 1, kUnsigned64 = 3 };

struct FieldValue {
  unsigned id, scope;
  std::uint64_t timestamp_us, latency_us;
  ValueType type;
  Status status;
  union {
    std::uint32_t u32;
    std::uint64_t u64;
  } value;
};

struct Sample {
  std::uint64_t timestamp_us, value;
};

struct ProcessInfoV1 {
  unsigned pid;
  std::uint64_t used_bytes;
};

struct ProcessInfoV2 {
  unsigned pid;
  std::uint64_t used_bytes;
  unsigned gpu_instance_id, compute_instance_id;
};

struct ProcessDetail {
  ProcessInfoV2 info;
  std::uint64_t protected_bytes;
};

struct ProcessDetailList {
  unsigned version, kind, count;
  ProcessDetail* entries;
};

struct ProcessSample {
  unsigned pid;
  std::uint64_t timestamp_us;
  unsigned sm, memory, encoder, decoder;
};

struct ProcessSampleInfo {
  std::uint64_t timestamp_us;
  unsigned pid, sm, memory, encoder, decoder, jpeg, optical_flow;
};

struct ProcessSampleList {
  unsigned version, count;
  std::uint64_t last_seen_us;
  ProcessSampleInfo* entries;
};

struct EventData {
  const Device* device;
  std::uint64_t type, data;
  unsigned gpu_instance_id, compute_instance_id;
};

struct GpmSupport {
  unsigned version, is_supported;
};

struct GpmSample;

struct GpmMetric {
  unsigned id;
  Status status;
  double value;
  const char *short_name, *long_name, *unit;
};

// The caller's array is shorter with older headers: only `count` entries may be touched.
struct GpmRequest {
  unsigned version, count;
  const GpmSample *first, *second;
  GpmMetric metrics[333];
};

static_assert(sizeof(PciInfo) == 68 && sizeof(FieldValue) == 40 && sizeof(EventData) == 32);
static_assert(sizeof(ProcessInfoV1) == 16 && sizeof(ProcessInfoV2) == 24);
static_assert(sizeof(ProcessDetail) == 32 && sizeof(ProcessSample) == 32);
static_assert(sizeof(ProcessSampleInfo) == 40 && sizeof(GpmMetric) == 40);
static_assert(version_word<MemoryV2>(2) == 0x02000028);
static_assert(version_word<TemperatureV1>(1) == 0x0100000C);

}  // namespace gputape::sim
