#pragma once

// The part of NVML's C interface that gputape uses. A test compares every size, offset and constant
// here with NVIDIA's header.

#include <cstdint>

namespace gputape::sources::nvml {

using Handle = struct OpaqueDevice*;
using EventSet = struct OpaqueEventSet*;
using GpmSample = struct OpaqueGpmSample*;

enum class Status : int {
  success = 0,
  uninitialized = 1,
  invalid_argument = 2,
  not_supported = 3,
  no_permission = 4,
  not_found = 6,
  insufficient_size = 7,
  driver_not_loaded = 9,
  timeout = 10,
  library_not_found = 12,
  function_not_found = 13,
  gpu_is_lost = 15,
  reset_required = 16,
  operating_system = 17,
  version_mismatch = 18,
  argument_version_mismatch = 25,
  deprecated = 26,
  not_ready = 27,
  gpu_not_found = 28,
  unknown = 999,
};

template <class Struct>
constexpr unsigned version_word(unsigned version) {
  return static_cast<unsigned>(sizeof(Struct)) | (version << 24);
}

struct Utilization {
  unsigned gpu;
  unsigned memory;
};

struct MemoryV1 {
  std::uint64_t total;
  std::uint64_t free;
  std::uint64_t used;
};

struct MemoryV2 {
  unsigned version;
  std::uint64_t total;
  std::uint64_t reserved;
  std::uint64_t free;
  std::uint64_t used;
};

struct PciInfo {
  char legacy_bus_id[16];
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned device_id;
  unsigned subsystem_id;
  char bus_id[32];
};

struct Temperature {
  unsigned version;
  int sensor;
  int celsius;
};

enum class ValueType : int { f64 = 0, u32 = 1, ulong = 2, u64 = 3, i64 = 4, i32 = 5, u16 = 6 };

struct FieldValue {
  unsigned field;
  unsigned scope;
  std::int64_t timestamp_us;
  std::int64_t latency_us;
  ValueType type;
  Status status;
  std::uint64_t bits;  // a union of the value types
};

// Later versions add fields after these, so entries are read by stride.
struct ProcessInfo {
  unsigned pid;
  std::uint64_t memory_bytes;
};
inline constexpr unsigned kProcessStrideV1 = 16;
inline constexpr unsigned kProcessStrideV2 = 24;
inline constexpr unsigned kProcessStrideEarly535 = 32;

struct ProcessUtilization {
  unsigned pid;
  std::uint64_t timestamp_us;
  unsigned sm;
  unsigned memory;
  unsigned encoder;
  unsigned decoder;
};

struct ProcessUtilizationInfo {
  std::uint64_t timestamp_us;
  unsigned pid;
  unsigned sm;
  unsigned other_engines[5];
};

struct ProcessesUtilizationRequest {
  unsigned version;
  unsigned count;
  std::uint64_t since_us;
  ProcessUtilizationInfo* entries;
};

struct EventData {
  Handle device;
  std::uint64_t type;
  std::uint64_t data;
  unsigned gpu_instance;
  unsigned compute_instance;
};

struct GpmSupport {
  unsigned version;
  unsigned supported;
};

struct GpmMetric {
  unsigned id;
  Status status;
  double value;
  char* names[3];
};

struct GpmRequest {
  unsigned version;
  unsigned count;
  GpmSample earlier;
  GpmSample later;
  // The array grows from driver to driver under one version number, so leave ample room.
  GpmMetric metrics[1024];
};

inline constexpr unsigned kGpmVersion = 1;
inline constexpr unsigned kGpmSmActivity = 2;
inline constexpr unsigned kGpmSmOccupancy = 3;
inline constexpr unsigned kGpmTensorActivity = 5;
inline constexpr unsigned kGpmDramActivity = 10;
inline constexpr unsigned kGpmPcieTx = 20;
inline constexpr unsigned kGpmPcieRx = 21;
inline constexpr unsigned kGpmNvlinkRx = 60;
inline constexpr unsigned kGpmNvlinkTx = 61;

inline constexpr unsigned kFieldMemoryTemperature = 82;
inline constexpr unsigned kFieldEnergy = 83;
inline constexpr unsigned kFieldInstantPower = 186;

inline constexpr int kSensorGpu = 0;
inline constexpr int kClockSm = 1;
inline constexpr int kClockMemory = 2;
inline constexpr unsigned kMigEnabled = 1;
inline constexpr unsigned kMostNvLinks = 36;
inline constexpr unsigned kTextBytes = 96;
inline constexpr unsigned kNoInstance = 0xFFFFFFFF;
inline constexpr std::uint64_t kEventXid = 0x8;

}  // namespace gputape::sources::nvml
