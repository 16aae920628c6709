// Process lists and per-process utilization, in whichever layout a driver series uses.
#pragma once

#include <algorithm>
#include <vector>

#include "sim/nvml/driver.hpp"

namespace gputape::sim {

std::vector<ProcessInfoV2> running_processes(const DeviceCall& call, ProcessKind kind);
// One sample for each process that was busy after last_seen_us.
std::vector<ProcessSample> process_samples(const DeviceCall& call, std::uint64_t last_seen_us);

inline void convert(const ProcessInfoV2& from, ProcessInfoV1& to) {
  to = {from.pid, from.used_bytes};
}
inline void convert(const ProcessInfoV2& from, ProcessInfoV2& to) { to = from; }
inline void convert(const ProcessInfoV2& from, ProcessDetail& to) { to = {from, 0}; }
inline void convert(const ProcessSample& from, ProcessSample& to) { to = from; }
inline void convert(const ProcessSample& from, ProcessSampleInfo& to) {
  to = {from.timestamp_us, from.pid, from.sm, from.memory, from.encoder, from.decoder, 0, 0};
}

// `count` comes in as the capacity and goes out as the number of entries there are.
template <typename From, typename Entry>
Status copy_entries(const std::vector<From>& found, unsigned& count, Entry* entries) {
  const unsigned capacity = count;
  count = static_cast<unsigned>(found.size());
  if (count > capacity) return kInsufficientSize;
  if (count > 0 && entries == nullptr) return kInvalidArgument;
  for (unsigned i = 0; i < count; ++i) convert(found[i], entries[i]);
  return kSuccess;
}

template <typename Entry>
Status list_processes(std::string_view function, const Device* device, ProcessKind kind,
                      unsigned* count, Entry* entries) {
  return call_device(function, device, [=](DeviceCall& call) {
    if (count == nullptr) return kInvalidArgument;
    if (call.is_mig_parent()) return kNoPermission;
    return copy_entries(running_processes(call, kind), *count, entries);
  });
}

template <typename Entry>
Status list_samples(const DeviceCall& call, const std::vector<ProcessSample>& samples,
                    unsigned& count, Entry* entries) {
  // The size query gives the length of the driver's ring, however few processes there are.
  constexpr std::size_t kRingLength = 72;
  const ProcessUtilization support = call.machine().scenario.process_utilization;
  if (support == ProcessUtilization::kNone || !call.spec().mig.empty()) return kNotSupported;
  if (call.spec().trace && (*call.spec().trace)[Column::kUtilization].empty()) return kNotSupported;
  if (entries == nullptr) {
    count = static_cast<unsigned>(std::max(samples.size(), kRingLength));
    return kInsufficientSize;
  }
  const Status status = copy_entries(samples, count, entries);
  return samples.empty() ? kNotFound : status;
}

}  // namespace gputape::sim
