// The path that every NVML call takes: initialisation, handles, latency and faults.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "sim/model/machine.hpp"
#include "sim/nvml/abi.hpp"

namespace gputape::sim {

struct DriverSeries {
  const char* version;
  int cuda_version;
  bool has_power_fields;
};

// Each variant of the library defines this.
const DriverSeries& driver_series();

Status initialise();
Status shut_down();

const Device* handle_of(int gpu, int instance = kWholeGpu);

// A call that concerns one GPU or MIG instance.
class DeviceCall : public LockedGpu {
 public:
  DeviceCall(Machine& machine, Device device, std::string_view function)
      : LockedGpu(machine, device.gpu), instance_(device.instance), function_(function) {}

  int instance() const { return instance_; }
  bool is_instance() const { return instance_ != kWholeGpu; }
  bool is_mig_parent() const { return !is_instance() && !spec().mig.empty(); }
  const Card& card() const { return spec().card; }
  bool suffers(const Fault& fault, FaultKind kind) const {
    return fault.kind == kind && fault.strikes(index(), function_, now_s());
  }
  // The reading as the sensor gives it, which a fault may have replaced.
  std::optional<std::uint64_t> forced(Metric metric) const;
  std::uint64_t reported(Metric metric, double true_value) const;

 private:
  int instance_;
  std::string_view function_;
};

Status call_system(std::string_view function, const std::function<Status(Machine&)>& body);
// It takes at least as long as `includes`, another function whose work it does too.
Status call_device(std::string_view function, const Device* device,
                   const std::function<Status(DeviceCall&)>& body, std::string_view includes = {});
// For calls that find a handle: `find` gives null where there is none.
Status call_lookup(std::string_view function, const Device** out, Status if_absent,
                   const std::function<const Device*(const Scenario&)>& find);

struct Reading {
  Reading(Status failure) : status(failure) {}
  Reading(std::uint64_t number) : value(number) {}

  Status status = kSuccess;
  std::uint64_t value = 0;
};

// Serves a call that gives one number.
template <typename Number, typename Sensor>
Status read_number(std::string_view function, const Device* device, Number* out, Sensor sensor) {
  return call_device(function, device, [&](DeviceCall& call) {
    if (out == nullptr) return kInvalidArgument;
    const Reading reading = sensor(call);
    if (reading.status == kSuccess) *out = static_cast<Number>(reading.value);
    return reading.status;
  });
}

Status copy_text(std::string_view text, char* buffer, unsigned size);

// The ids differ from the indices, as on real GPUs, so that mixing them up shows.
inline unsigned gpu_instance_id(int instance) {
  return instance == kWholeGpu ? kNoInstanceId : static_cast<unsigned>(instance) + 1;
}

}  // namespace gputape::sim
