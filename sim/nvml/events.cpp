#include "sim/nvml/events.hpp"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <map>
#include <utility>

namespace gputape::sim {

// Guarded by the machine's lock.
struct EventSet {
  std::array<bool, kMaxGpus> watches_xids{};
  std::multimap<double, std::pair<const Fault*, EventData>> scheduled;
};

namespace {

constexpr std::uint64_t kEccEvents = 0x3;
constexpr std::uint64_t kXidEvent = 0x8;
constexpr std::uint64_t kClockEvents = 0x14;
// How soon a wait notices a GPU that another thread registers meanwhile.
constexpr double kRecheckS = 0.1;

Reading supported_events(const DeviceCall& call) {
  if (call.is_instance()) return kNotSupported;
  return kXidEvent | kClockEvents | (call.card().family == Family::kGeForce ? 0 : kEccEvents);
}

// Xids from before the registration are not replayed.
void schedule_xids(const DeviceCall& call, EventSet& set) {
  if (std::exchange(set.watches_xids[static_cast<std::size_t>(call.index())], true)) return;
  for (const Fault& fault : call.machine().scenario.faults) {
    if (fault.kind != FaultKind::kXid || !fault.covers(call.index())) continue;
    if (fault.at_s < call.now_s() && fault.is_switched_on()) continue;
    const EventData event{handle_of(call.index()), kXidEvent, fault.argument, kNoInstanceId,
                          kNoInstanceId};
    set.scheduled.emplace(fault.at_s, std::pair(&fault, event));
  }
}

}  // namespace

Status wait_for_event(std::string_view function, EventSet* set, EventData* event,
                      unsigned timeout_ms) {
  return call_system(function, [=](Machine& machine) {
    if (set == nullptr || event == nullptr) return kInvalidArgument;
    const double deadline_s = machine.state.now_s() + timeout_ms / 1e3;
    while (true) {
      std::unique_lock lock(machine.state);
      const double now_s = machine.state.now_s();
      const auto next =
          std::find_if(set->scheduled.begin(), set->scheduled.end(),
                       [](const auto& entry) { return entry.second.first->is_switched_on(); });
      const double next_s = next == set->scheduled.end() ? kNever : next->first;
      if (next_s <= now_s) {
        *event = set->scheduled.extract(next).mapped().second;
        return kSuccess;
      }
      lock.unlock();
      if (now_s >= deadline_s) return kTimeout;
      sleep_seconds(std::min({next_s - now_s, deadline_s - now_s, kRecheckS}));
    }
  });
}

GPUTAPE_SIM_EXPORT Status nvmlEventSetCreate(EventSet** set) {
  return call_system(__func__, [=](Machine&) {
    if (set == nullptr) return kInvalidArgument;
    *set = new EventSet;
    return kSuccess;
  });
}

GPUTAPE_SIM_EXPORT Status nvmlEventSetFree(EventSet* set) {
  return call_system(__func__, [=](Machine&) {
    delete set;
    return kSuccess;
  });
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceGetSupportedEventTypes(const Device* device,
                                                           std::uint64_t* types) {
  return read_number(__func__, device, types, supported_events);
}

GPUTAPE_SIM_EXPORT Status nvmlDeviceRegisterEvents(const Device* device, std::uint64_t types,
                                                   EventSet* set) {
  return call_device(__func__, device, [=](DeviceCall& call) {
    if (set == nullptr) return kInvalidArgument;
    if ((types & ~supported_events(call).value) != 0) return kNotSupported;
    if ((types & kXidEvent) != 0) schedule_xids(call, *set);
    return kSuccess;
  });
}

// This version predates the instance ids, and its callers have no room for them.
GPUTAPE_SIM_EXPORT Status nvmlEventSetWait(EventSet* set, void* event, unsigned timeout_ms) {
  EventData full{};
  const Status status =
      wait_for_event(__func__, set, event == nullptr ? nullptr : &full, timeout_ms);
  if (status == kSuccess && event != nullptr) {
    std::memcpy(event, &full, offsetof(EventData, gpu_instance_id));
  }
  return status;
}

}  // namespace gputape::sim
