#include "sources/nvidia/abi.hpp"

#include <gtest/gtest.h>

#include "model/metric.hpp"
#include "model/sensors/clock_reasons.hpp"

#if __has_include(<nvml.h>)
#include <nvml.h>

namespace gputape::sources::nvml {
namespace {

#define SAME_SIZE(Ours, Theirs) EXPECT_EQ(sizeof(Ours), sizeof(Theirs))
#define SAME_FIELD(Ours, ours, Theirs, theirs)               \
  EXPECT_EQ(offsetof(Ours, ours), offsetof(Theirs, theirs)); \
  EXPECT_EQ(sizeof(Ours::ours), sizeof(Theirs::theirs))
#define SAME_VALUE(ours, theirs) \
  EXPECT_EQ(static_cast<std::uint64_t>(ours), static_cast<std::uint64_t>(theirs))

TEST(Abi, DeviceStructsMatchNvidiasHeader) {
  SAME_SIZE(Utilization, nvmlUtilization_t);
  SAME_FIELD(Utilization, gpu, nvmlUtilization_t, gpu);
  SAME_FIELD(Utilization, memory, nvmlUtilization_t, memory);
  SAME_SIZE(MemoryV1, nvmlMemory_t);
  SAME_FIELD(MemoryV1, total, nvmlMemory_t, total);
  SAME_FIELD(MemoryV1, free, nvmlMemory_t, free);
  SAME_FIELD(MemoryV1, used, nvmlMemory_t, used);
  SAME_VALUE(version_word<MemoryV2>(2), nvmlMemory_v2);
  SAME_FIELD(MemoryV2, version, nvmlMemory_v2_t, version);
  SAME_FIELD(MemoryV2, total, nvmlMemory_v2_t, total);
  SAME_FIELD(MemoryV2, reserved, nvmlMemory_v2_t, reserved);
  SAME_FIELD(MemoryV2, free, nvmlMemory_v2_t, free);
  SAME_FIELD(MemoryV2, used, nvmlMemory_v2_t, used);
  SAME_SIZE(PciInfo, nvmlPciInfo_t);
  SAME_FIELD(PciInfo, bus_id, nvmlPciInfo_t, busId);
  SAME_VALUE(version_word<Temperature>(1), nvmlTemperature_v1);
  SAME_FIELD(Temperature, sensor, nvmlTemperature_t, sensorType);
  SAME_FIELD(Temperature, celsius, nvmlTemperature_t, temperature);
  SAME_SIZE(FieldValue, nvmlFieldValue_t);
  SAME_FIELD(FieldValue, field, nvmlFieldValue_t, fieldId);
  SAME_FIELD(FieldValue, scope, nvmlFieldValue_t, scopeId);
  SAME_FIELD(FieldValue, type, nvmlFieldValue_t, valueType);
  SAME_FIELD(FieldValue, status, nvmlFieldValue_t, nvmlReturn);
  SAME_FIELD(FieldValue, bits, nvmlFieldValue_t, value);
  SAME_SIZE(EventData, nvmlEventData_t);
  EXPECT_EQ(offsetof(EventData, device), offsetof(nvmlEventData_t, device));
  SAME_FIELD(EventData, type, nvmlEventData_t, eventType);
  SAME_FIELD(EventData, data, nvmlEventData_t, eventData);
  SAME_FIELD(EventData, gpu_instance, nvmlEventData_t, gpuInstanceId);
  SAME_FIELD(EventData, compute_instance, nvmlEventData_t, computeInstanceId);
}

TEST(Abi, ProcessStructsMatchNvidiasHeader) {
  SAME_VALUE(kProcessStrideV1, sizeof(nvmlProcessInfo_v1_t));
  SAME_VALUE(kProcessStrideV2, sizeof(nvmlProcessInfo_v2_t));
  SAME_VALUE(kProcessStrideV2, sizeof(nvmlProcessInfo_t));
  SAME_FIELD(ProcessInfo, pid, nvmlProcessInfo_t, pid);
  SAME_FIELD(ProcessInfo, memory_bytes, nvmlProcessInfo_t, usedGpuMemory);
  SAME_FIELD(ProcessInfo, memory_bytes, nvmlProcessInfo_v1_t, usedGpuMemory);
  SAME_SIZE(ProcessUtilization, nvmlProcessUtilizationSample_t);
  SAME_FIELD(ProcessUtilization, pid, nvmlProcessUtilizationSample_t, pid);
  SAME_FIELD(ProcessUtilization, timestamp_us, nvmlProcessUtilizationSample_t, timeStamp);
  SAME_FIELD(ProcessUtilization, sm, nvmlProcessUtilizationSample_t, smUtil);
  SAME_SIZE(ProcessUtilizationInfo, nvmlProcessUtilizationInfo_v1_t);
  SAME_FIELD(ProcessUtilizationInfo, pid, nvmlProcessUtilizationInfo_v1_t, pid);
  SAME_FIELD(ProcessUtilizationInfo, timestamp_us, nvmlProcessUtilizationInfo_v1_t, timeStamp);
  SAME_FIELD(ProcessUtilizationInfo, sm, nvmlProcessUtilizationInfo_v1_t, smUtil);
  using Request = nvmlProcessesUtilizationInfo_v1_t;
  SAME_VALUE(version_word<ProcessesUtilizationRequest>(1), nvmlProcessesUtilizationInfo_v1);
  SAME_FIELD(ProcessesUtilizationRequest, count, Request, processSamplesCount);
  SAME_FIELD(ProcessesUtilizationRequest, since_us, Request, lastSeenTimeStamp);
  EXPECT_EQ(offsetof(ProcessesUtilizationRequest, entries), offsetof(Request, procUtilArray));
}

TEST(Abi, GpmMatchesNvidiasHeader) {
  SAME_SIZE(GpmSupport, nvmlGpmSupport_t);
  SAME_FIELD(GpmSupport, supported, nvmlGpmSupport_t, isSupportedDevice);
  SAME_SIZE(GpmMetric, nvmlGpmMetric_t);
  SAME_FIELD(GpmMetric, id, nvmlGpmMetric_t, metricId);
  SAME_FIELD(GpmMetric, status, nvmlGpmMetric_t, nvmlReturn);
  SAME_FIELD(GpmMetric, value, nvmlGpmMetric_t, value);
  SAME_FIELD(GpmRequest, count, nvmlGpmMetricsGet_t, numMetrics);
  EXPECT_EQ(offsetof(GpmRequest, earlier), offsetof(nvmlGpmMetricsGet_t, sample1));
  EXPECT_EQ(offsetof(GpmRequest, later), offsetof(nvmlGpmMetricsGet_t, sample2));
  EXPECT_EQ(offsetof(GpmRequest, metrics), offsetof(nvmlGpmMetricsGet_t, metrics));
  EXPECT_GE(sizeof(GpmRequest), sizeof(nvmlGpmMetricsGet_t));
  SAME_VALUE(kGpmVersion, NVML_GPM_METRICS_GET_VERSION);
  SAME_VALUE(kGpmVersion, NVML_GPM_SUPPORT_VERSION);
  SAME_VALUE(kGpmSmActivity, NVML_GPM_METRIC_SM_UTIL);
  SAME_VALUE(kGpmSmOccupancy, NVML_GPM_METRIC_SM_OCCUPANCY);
  SAME_VALUE(kGpmTensorActivity, NVML_GPM_METRIC_ANY_TENSOR_UTIL);
  SAME_VALUE(kGpmDramActivity, NVML_GPM_METRIC_DRAM_BW_UTIL);
  SAME_VALUE(kGpmPcieTx, NVML_GPM_METRIC_PCIE_TX_PER_SEC);
  SAME_VALUE(kGpmPcieRx, NVML_GPM_METRIC_PCIE_RX_PER_SEC);
  SAME_VALUE(kGpmNvlinkRx, NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC);
  SAME_VALUE(kGpmNvlinkTx, NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC);
}

TEST(Abi, ConstantsMatchNvidiasHeader) {
  SAME_VALUE(Status::success, NVML_SUCCESS);
  SAME_VALUE(Status::uninitialized, NVML_ERROR_UNINITIALIZED);
  SAME_VALUE(Status::invalid_argument, NVML_ERROR_INVALID_ARGUMENT);
  SAME_VALUE(Status::not_supported, NVML_ERROR_NOT_SUPPORTED);
  SAME_VALUE(Status::no_permission, NVML_ERROR_NO_PERMISSION);
  SAME_VALUE(Status::not_found, NVML_ERROR_NOT_FOUND);
  SAME_VALUE(Status::insufficient_size, NVML_ERROR_INSUFFICIENT_SIZE);
  SAME_VALUE(Status::driver_not_loaded, NVML_ERROR_DRIVER_NOT_LOADED);
  SAME_VALUE(Status::timeout, NVML_ERROR_TIMEOUT);
  SAME_VALUE(Status::library_not_found, NVML_ERROR_LIBRARY_NOT_FOUND);
  SAME_VALUE(Status::function_not_found, NVML_ERROR_FUNCTION_NOT_FOUND);
  SAME_VALUE(Status::gpu_is_lost, NVML_ERROR_GPU_IS_LOST);
  SAME_VALUE(Status::reset_required, NVML_ERROR_RESET_REQUIRED);
  SAME_VALUE(Status::operating_system, NVML_ERROR_OPERATING_SYSTEM);
  SAME_VALUE(Status::version_mismatch, NVML_ERROR_LIB_RM_VERSION_MISMATCH);
  SAME_VALUE(Status::argument_version_mismatch, NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
  SAME_VALUE(Status::deprecated, NVML_ERROR_DEPRECATED);
  SAME_VALUE(Status::not_ready, NVML_ERROR_NOT_READY);
  SAME_VALUE(Status::gpu_not_found, NVML_ERROR_GPU_NOT_FOUND);
  SAME_VALUE(Status::unknown, NVML_ERROR_UNKNOWN);
  SAME_VALUE(ValueType::f64, NVML_VALUE_TYPE_DOUBLE);
  SAME_VALUE(ValueType::u32, NVML_VALUE_TYPE_UNSIGNED_INT);
  SAME_VALUE(ValueType::ulong, NVML_VALUE_TYPE_UNSIGNED_LONG);
  SAME_VALUE(ValueType::u64, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG);
  SAME_VALUE(ValueType::i64, NVML_VALUE_TYPE_SIGNED_LONG_LONG);
  SAME_VALUE(ValueType::i32, NVML_VALUE_TYPE_SIGNED_INT);
  SAME_VALUE(ValueType::u16, NVML_VALUE_TYPE_UNSIGNED_SHORT);
  SAME_VALUE(kFieldMemoryTemperature, NVML_FI_DEV_MEMORY_TEMP);
  SAME_VALUE(kFieldEnergy, NVML_FI_DEV_TOTAL_ENERGY_CONSUMPTION);
  SAME_VALUE(kFieldInstantPower, NVML_FI_DEV_POWER_INSTANT);
  SAME_VALUE(kSensorGpu, NVML_TEMPERATURE_GPU);
  SAME_VALUE(kClockSm, NVML_CLOCK_SM);
  SAME_VALUE(kClockMemory, NVML_CLOCK_MEM);
  SAME_VALUE(kMigEnabled, NVML_DEVICE_MIG_ENABLE);
  EXPECT_GE(kMostNvLinks, static_cast<unsigned>(NVML_NVLINK_MAX_LINKS));
  SAME_VALUE(kTextBytes, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
  SAME_VALUE(kTextBytes, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
  SAME_VALUE(kEventXid, nvmlEventTypeXidCriticalError);
  SAME_VALUE(kPowerThrottleReasons,
             nvmlClocksEventReasonSwPowerCap | nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
  SAME_VALUE(kThermalThrottleReasons,
             nvmlClocksEventReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown);
}

}  // namespace
}  // namespace gputape::sources::nvml
#else
TEST(Abi, MatchesNvidiasHeader) { GTEST_SKIP() << "nvml.h is not installed; ./dev test gets it"; }
#endif
