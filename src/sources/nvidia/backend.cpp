#include "sources/nvidia/backend.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/text.hpp"
#include "os/process/proc.hpp"
#include "sources/nvidia/processes.hpp"
#include "sources/nvidia/sensors.hpp"
#include "sources/nvidia/visibility.hpp"
#include "sources/nvidia/xid.hpp"

namespace gputape::sources::nvml {
namespace {

class NvmlDevice : public Device {
 public:
  NvmlDevice(Library& library, const Gpu& gpu)
      : gpu_(gpu), sensors_(library, gpu), processes_(library, gpu.own) {}

  std::span<const Probe> probes() const override { return Sensors::probes(); }
  std::span<const Reading> read(size_t probe) override { return sensors_.read(probe); }
  void describe(DeviceInfo& info) const override {
    if (info.power_reading.empty()) info.power_reading = sensors_.power_reading();
  }
  Listing processes(std::optional<std::int64_t> used_mib) override {
    return processes_.list(used_mib);
  }
  ProcessLoads loads(bool was_busy) override { return processes_.loads(was_busy); }

  const Gpu& gpu() const { return gpu_; }

 private:
  Gpu gpu_;
  Sensors sensors_;
  Processes processes_;
};

const Gpu& gpu_of(const WatchedDevice& watched) {
  return static_cast<const NvmlDevice*>(watched.device)->gpu();
}

class NvmlBackend : public Backend {
 public:
  Vendor vendor() const override { return {kNvidia, "NVIDIA", "nvidia-smi"}; }

  size_t start() override {
    library_.emplace().initialize();
    unsigned count = 0;
    if (const Status status = library_->device_count(&count); status != Status::success) {
      throw Error("the NVIDIA driver cannot count its GPUs: " + reason_for(status));
    }
    xids_.emplace(*library_);
    return count;
  }

  std::optional<Driver> driver() const override {
    return library_ ? std::optional(library_->driver()) : std::nullopt;
  }

  std::vector<FoundDevice> open(size_t card) override {
    std::vector<FoundDevice> all;
    for (const Gpu& gpu : identify(*library_, static_cast<unsigned>(card))) {
      FoundDevice& found = all.emplace_back(FoundDevice{gpu.device, result_of(gpu.status)});
      if (gpu.own != nullptr) found.device = std::make_shared<NvmlDevice>(*library_, gpu);
      if (gpu.device.mig_index)
        found.alias = fmt::format("MIG-{}/{}/{}", gpu.device.parent_uuid, gpu.gpu_instance,
                                  gpu.compute_instance);
    }
    return all;
  }

  Visibility visibility(std::span<const FoundDevice> found,
                        const Environment& environment) const override {
    return cuda_visibility(found, CudaVariables(environment));
  }

  PidRules pid_rules() const override {
    // No listed number can be looked up in this /proc, whatever the driver.
    if (!os::proc_is_ours() || os::on_gvisor()) return {true, true, true};
    return nvml::pid_rules(library_->driver().version, os::in_nested_pid_namespace(), os::on_wsl());
  }

  std::vector<DeviceEvent> poll_events(std::span<const WatchedDevice> devices) override {
    for (const WatchedDevice& watched : devices) {
      if (watched.is_answering) xids_->watch(gpu_of(watched).board);
    }
    std::vector<DeviceEvent> events;
    for (const EventData& event : xids_->poll()) {
      const auto xid = static_cast<int>(event.data);
      for (const WatchedDevice& watched : devices) {
        if (concerns(event, gpu_of(watched)))
          events.push_back({watched.device, "xid", describe_xid(xid), xid});
      }
    }
    return events;
  }

  std::map<std::string, CallCost> costs() const override {
    return library_ ? library_->costs() : Backend::costs();
  }

 private:
  std::optional<Library> library_;
  std::optional<XidWatch> xids_;
};

}  // namespace

std::unique_ptr<Backend> make_backend() { return std::make_unique<NvmlBackend>(); }

PidRules pid_rules(std::string_view driver_version, bool in_container, bool on_wsl) {
  const auto parts = split(driver_version, '.');
  const auto part = [&](size_t i) {
    return i < parts.size() ? parse_number<int>(parts[i]).value_or(0) : 0;
  };
  const auto is_before = [&](int major, int minor = 0) {
    return in_container && std::pair(part(0), part(1)) < std::pair(major, minor);
  };
  // Drivers began to translate PIDs in 535.113, did so in every list from 565, and in utilization
  // samples from 570.
  return {is_before(535, 113), on_wsl || is_before(565), is_before(570)};
}

}  // namespace gputape::sources::nvml
